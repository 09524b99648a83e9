"""The console's HTTP routes. They are private to its page: programs use the ROS services."""

from base64 import b64encode
from dataclasses import asdict
from typing import Any, Protocol

from flask import Flask, Response, abort, request
from pydantic import BaseModel, Field, ValidationError
from werkzeug.exceptions import HTTPException

from owl_ros.console.access import Access
from owl_ros.errors import AbsentError, OwlError, RequestError, describe
from owl_ros.pipeline.admin.class_admin import ClassAdmin, TeachRequest
from owl_ros.pipeline.admin.teaching import Photo

MAX_UPLOAD = 64 * 10**6  # Bytes
MAX_BODY = MAX_UPLOAD + 10**5  # Bytes, with a multipart form's framing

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


class AgentStatus(Protocol):
    """The read-only view of an agent that the page shows. Several threads call it at once.

    `status` and `classes` return JSON values. `pictures` returns a class's count of exemplars and
    some JPEG thumbnails, or for −1 the residuals'.
    """

    @property
    def state_uuid(self) -> str: ...

    def status(self) -> dict[str, Any]: ...

    def classes(self) -> list[dict[str, Any]]: ...

    def view(self, camera: str) -> bytes:
        """The camera's newest annotated frame as a JPEG, or b"" if there is none."""

    def pictures(self, class_id: int) -> tuple[int, list[bytes]]: ...


class _Form(BaseModel):
    """The form fields of all POST actions. Each action reads only those that it needs."""

    class_id: int = -1
    class_ids: list[int] = []
    name: str = ""
    add: bool = False
    track_id: int = Field(0, ge=0, lt=2**32)
    robot: str = ""
    camera: str = ""
    on: bool = True


def make_app(admin: ClassAdmin, monitor: AgentStatus, access: Access) -> Flask:
    """The Flask app that serves the page and its API. The routes run on the server's threads.

    Args:
        admin: Carries out the POST actions.
        monitor: Answers the GET requests.
    """
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY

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
        return {"message": str(error)}, 503 if isinstance(error, AbsentError) else 400

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/status")
    def status() -> dict:
        return {**monitor.status(), "max_upload": MAX_UPLOAD}

    @app.get("/api/classes")
    def classes() -> list:
        return monitor.classes()

    @app.get("/api/view")
    def view() -> Response:
        picture = monitor.view(request.args.get("camera", ""))
        return Response(picture, 200 if picture else 204, mimetype="image/jpeg")

    @app.get("/api/pictures/<int(signed=True):class_id>")
    def pictures(class_id: int) -> dict:
        count, jpegs = monitor.pictures(class_id)
        urls = [f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" for jpeg in jpegs]
        return {"count": count, "pictures": urls}

    @app.post("/api/export")
    def export() -> Response:
        return Response(admin.export(_form().class_ids), mimetype="application/json")

    @app.post("/api/<action>")
    def act(action: str) -> dict:
        form = _form()
        uploads = request.files.getlist("files")
        files = [Photo(upload.filename or "", upload.read()) for upload in uploads]
        teaching = TeachRequest(form.name, form.add, files, form.track_id, form.robot, form.camera)
        actions = {
            "rename": lambda: admin.rename(form.class_id, form.name),
            "merge": lambda: admin.merge(form.class_ids, form.class_id),
            "forget": lambda: admin.forget(form.class_id),
            "teach": lambda: admin.teach(teaching),
            "import": lambda: admin.import_classes(files[0].data if files else b""),
            "enable": lambda: admin.enable(form.on),
            "enable_learning": lambda: admin.enable_learning(form.on),
        }
        return asdict(actions[action]()) if action in actions else abort(404)

    return app


def _form() -> _Form:
    """The current request's form, validated. Raises RequestError for a bad field."""
    try:
        fields = {**request.form.to_dict(), "class_ids": request.form.getlist("class_ids")}
        return _Form.model_validate(fields)
    except ValidationError as error:
        raise RequestError(describe(error)) from None
