"""The console's HTTP routes. They are private to its page: programs use the ROS services."""

from base64 import b64encode
from dataclasses import replace
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from flask.json.provider import DefaultJSONProvider
from werkzeug.exceptions import HTTPException

from owl_ros.console.access import Access
from owl_ros.console.actions import Fields, actions, worded
from owl_ros.console.status import AgentStatus
from owl_ros.console.wording import for_page
from owl_ros.errors import AbsentError, OwlError
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind
from owl_ros.pipeline.admin.requests import ClassAdmin, Photo
from owl_ros.pipeline.map.listing import Found, Query

MAX_UPLOAD = 64 * 10**6  # Bytes
MAX_BODY = MAX_UPLOAD + 10**5  # Bytes, with a multipart form's framing
_CARD_PICTURES = 4
_MAX_MAPPED = 48  # Pictures of mapped objects in a class's details
_MAX_WAITING = 24  # Pictures of the sightings that have no class yet
_MAX_MATCHES = 6
_GOOD_SCORE = 0.495  # Shown as 0.50, from which an object is likely to be the one meant
_SILENT = "the agent does not answer. Nothing was changed."

# Requiring a custom header stops cross-site requests: a browser sends one to another site only with
# CORS permission, which this server never gives. Its value is the UUID of the state that the page
# shows, since class ids mean nothing in any other state.
_STATE_HEADER = "X-Owl-State"
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Cache-Control": "no-store",  # A forgotten class's pictures must not live on in a browser.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Json(DefaultJSONProvider):
    """Flask's JSON, in which bytes are a JPEG and become its data URL."""

    sort_keys = False

    @staticmethod
    def default(value: Any) -> Any:
        if isinstance(value, bytes):
            return f"data:image/jpeg;base64,{b64encode(value).decode()}" if value else ""
        return DefaultJSONProvider.default(value)


def make_app(admin: ClassAdmin, monitor: AgentStatus, access: Access) -> Flask:
    """The Flask app that serves the page and its API. The routes run on the server's threads.

    Args:
        admin: Carries out the POST actions, lists examples and searches the map.
        monitor: Answers the other GET requests.
    """
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY
    app.json = _Json(app)

    def manager() -> ClassAdmin:
        """The admin. Requests to a frozen manager would use up the server's threads."""
        if monitor.is_manager_silent:
            raise AbsentError(_SILENT)
        return admin

    def mapped(class_id: int, limit: int) -> list[bytes]:
        """The pictures of a class's objects in the map."""
        if not any(each["class_id"] == class_id for each in monitor.objects()["objects"]):
            return []
        query = Query(class_ids=[class_id], max_results=limit, include_gone=True)
        found = manager().find_objects(replace(query, with_pictures=True))
        return list(filter(None, found.pictures))

    @app.before_request
    def check_access() -> None:
        if not access.admits_host(request.host):
            abort(403, "without a token, the console answers only to localhost")
        if request.endpoint in ("index", "static"):
            return
        if _STATE_HEADER not in request.headers:
            abort(403, "only the console's own page may ask this")
        if not access.admits(request.headers.get("Authorization", "")):
            abort(401, "the token is missing or wrong")
        if request.method == "POST" and request.headers[_STATE_HEADER] != monitor.state_uuid:
            abort(409, "the agent has another memory now. Look again, then repeat that.")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def on_http_error(error: HTTPException) -> tuple[dict, int]:
        too_large = f"an upload may have {MAX_UPLOAD // 10**6} MB"
        return {"message": too_large if error.code == 413 else error.description}, error.code or 500

    @app.errorhandler(OwlError)
    def on_owl_error(error: OwlError) -> tuple[dict, int]:
        return {"message": for_page(str(error))}, 503 if isinstance(error, AbsentError) else 400

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/status")
    def status() -> dict:
        return {**monitor.status(), "max_upload": MAX_UPLOAD}

    @app.get("/api/view")
    def view() -> dict | tuple[str, int]:
        camera, shown = request.args.get("camera", ""), request.args.get("shown", "")
        return monitor.view(camera, shown) or ("", 204)

    @app.get("/api/classes")
    def classes() -> list:
        return monitor.classes()

    @app.get("/api/overview")
    def overview() -> Response:
        return jsonify(manager().overview())

    @app.get("/api/classes/<int:class_id>/pictures")
    def pictures(class_id: int) -> list:
        """A few pictures of a class: what has been found of a known one, and then its examples."""
        jpegs = []
        if Kind.of(class_id) is Kind.KNOWN:
            jpegs = mapped(class_id, _CARD_PICTURES) + monitor.found(class_id)
        if len(jpegs) < _CARD_PICTURES:
            examples = manager().examples(class_id, _CARD_PICTURES).examples
            jpegs += [each.picture for each in examples if each.role != "rejected"]
        return list(dict.fromkeys(filter(None, jpegs)))[:_CARD_PICTURES]

    @app.get("/api/classes/<int:class_id>")
    def details(class_id: int) -> dict:
        return {
            "examples": manager().examples(class_id).examples,
            "found": monitor.found(class_id),
            "mapped": mapped(class_id, _MAX_MAPPED),
        }

    @app.get("/api/waiting")
    def waiting() -> Response:
        return jsonify(manager().examples(UNKNOWN_ID, _MAX_WAITING))

    @app.get("/api/objects")
    def objects() -> dict:
        return monitor.objects()

    @app.get(f"/api/objects/<int(max={2**64 - 1}):object_id>")
    def one_object(object_id: int) -> dict:
        query = Query(object_ids=[object_id], include_gone=True, with_pictures=True)
        matches = _matches(manager().find_objects(query))
        return matches[0] if matches else abort(404, f"the map has no object {object_id}")

    @app.get("/api/find")
    def find() -> list:
        """The good matches, then weak ones. In one query, weak ones would crowd out the gone."""
        query = Query(request.args.get("text", ""), max_results=_MAX_MATCHES, with_pictures=True)
        good = replace(query, min_score=_GOOD_SCORE, include_gone="gone" in request.args)
        matches = _matches(manager().find_objects(good))
        if len(matches) < _MAX_MATCHES:
            matches += [each for each in _matches(manager().find_objects(query)) if each["weak"]]
        return matches[:_MAX_MATCHES]

    @app.post("/api/export")
    def export() -> Response:
        return Response(manager().export(_fields().class_ids), mimetype="application/json")

    @app.post("/api/<action>")
    def act(action: str) -> Response:
        files = [Photo(each.filename or "", each.read()) for each in request.files.getlist("files")]
        # A robot's own extractor pauses it, also when its fleet's manager is out of reach.
        run = actions(admin if action == "enable" else manager(), _fields(), files).get(action)
        return jsonify(worded(run())) if run else abort(404)

    return app


def _matches(found: Found) -> list[dict[str, Any]]:
    """The objects with their scores and pictures, as JSON values."""
    return [
        info.to_json() | {"score": score, "weak": score < _GOOD_SCORE, "picture": jpeg}
        for info, score, jpeg in zip(found.objects, found.scores, found.pictures, strict=True)
    ]


def _fields() -> Fields:
    """The current request's fields, which come as JSON in a form, beside any files."""
    return Fields.parse(request.form.get("fields", "{}"))
