"""The console's routes. They are private to its page: programs use the ROS services."""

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

MAX_UPLOAD = 64 * 10**6
MAX_BODY = MAX_UPLOAD + 10**5  # With a form's framing

# A browser sends a header like this to another site only with that site's leave, never given here.
# Its value is the state that the page shows, whose ids mean nothing in any other.
_OWN_PAGE = "X-Owl-State"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Cache-Control": "no-store",  # A forgotten class's pictures must not live on in a browser.
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AgentStatus(Protocol):
    """What there is to see."""

    @property
    def state_uuid(self) -> str: ...

    def status(self) -> dict[str, Any]: ...

    def classes(self) -> list[dict[str, Any]]: ...

    def view(self, camera: str) -> bytes:
        """The newest annotated frame as a JPEG, or nothing."""

    def pictures(self, class_id: int) -> tuple[int, list[bytes]]: ...


class _Form(BaseModel):
    """The fields of every action."""

    class_id: int = -1
    class_ids: list[int] = []
    name: str = ""
    add: bool = False
    track_id: int = Field(0, ge=0, lt=2**32)
    robot: str = ""
    camera: str = ""
    on: bool = True


def make_app(admin: ClassAdmin, board: AgentStatus, access: Access) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="")
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY

    @app.before_request
    def guard() -> None:
        if not access.admits_host(request.host):
            abort(403, "without a token, the console answers only to localhost")
        if request.endpoint in ("index", "static"):
            return
        if _OWN_PAGE not in request.headers:
            abort(403, "only the console's own page may ask this")
        if not access.admits(request.headers.get("Authorization", "")):
            abort(401, "the token is missing or wrong")
        if request.method == "POST" and request.headers[_OWN_PAGE] != board.state_uuid:
            abort(409, "the agent has another memory now. Look again, then repeat that.")

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict, int]:
        too_large = f"an upload may have {MAX_UPLOAD // 10**6} MB"
        return {"message": too_large if error.code == 413 else error.description}, error.code or 500

    @app.errorhandler(OwlError)
    def refuse(error: OwlError) -> tuple[dict, int]:
        return {"message": str(error)}, 503 if isinstance(error, AbsentError) else 400

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/status")
    def status() -> dict:
        return {**board.status(), "max_upload": MAX_UPLOAD}

    @app.get("/api/classes")
    def classes() -> list:
        return board.classes()

    @app.get("/api/view")
    def view() -> Response:
        picture = board.view(request.args.get("camera", ""))
        return Response(picture, 200 if picture else 204, mimetype="image/jpeg")

    @app.get("/api/pictures/<int(signed=True):class_id>")
    def pictures(class_id: int) -> dict:
        count, jpegs = board.pictures(class_id)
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
    try:
        fields = {**request.form.to_dict(), "class_ids": request.form.getlist("class_ids")}
        return _Form.model_validate(fields)
    except ValidationError as error:
        raise RequestError(describe(error)) from None
