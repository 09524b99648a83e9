"""Fetches pretrained weights from the Hugging Face hub, or finds them in a folder."""

import importlib.util
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from owl_ros.documents import Limit, read_json
from owl_ros.errors import ProfileError, describe
from owl_ros.storage.built_in import RECIPES, SIGLIP

CONFIG, WEIGHTS = "config.json", "model.safetensors"
CLIP_TOKENIZER = ("vocab.json", "merges.txt", "tokenizer_config.json")
_PROBE_TIMEOUT = 5.0  # Seconds
_CONFIG_LIMIT = Limit(4, 300_000)  # A config may list 22,000 class names twice.
BERT = "google-bert/bert-base-uncased"
# The revision that a name means. A download by revision is not found offline by its name alone.
_PINNED = {
    BERT: "86b5e0934494bd15c9632b12f734a8a67f723594",
    **{
        weights.model: weights.revision
        for recipe in RECIPES.values()
        for weights in (recipe, recipe.embedder, recipe.namer)
        if weights
    },
}


def require_libraries(task: str) -> None:
    """Raises a `ProfileError` that names `task` if a training library is not installed."""
    for module in ("huggingface_hub", "torch", "torchvision", "timm", "transformers", "onnx"):
        if importlib.util.find_spec(module) is None:
            raise ProfileError(
                f"{task} needs {module}, which is not installed. "
                "`pip install -r requirements-train.txt` in owl_ros's folder adds it."
            )


def fetch(name: str, revision: str | None = None, extras: Sequence[str] = ()) -> Path:
    """Returns the folder with a model's config, its weights and the files `extras`.

    `name` is a folder, or a model on the hub. Once the files are cached, it needs no network.
    """
    require_libraries(f"exporting {name}")
    if ((folder := Path(name).expanduser()) / CONFIG).is_file():
        if not (folder / WEIGHTS).is_file():
            raise ProfileError(f"{folder} has no {WEIGHTS}")
        try:
            read_json(folder / CONFIG, _CONFIG_LIMIT)
        except ValueError as error:
            raise ProfileError(f"{folder / CONFIG} cannot be read as JSON: {error}") from None
        return folder

    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    repository = _repository(name)
    revision = revision or _PINNED.get(repository)
    try:
        files = (CONFIG, *extras, WEIGHTS)
        cached = [try_to_load_from_cache(repository, f, revision=revision) for f in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        if constants.HF_HUB_OFFLINE or not _is_reachable(constants.ENDPOINT):
            raise ConnectionError(f"{constants.ENDPOINT} cannot be reached")
        paths = [hf_hub_download(repository, file, revision=revision) for file in files]
        return Path(paths[0]).parent
    except Exception as error:  # Which HTTP library raises depends on huggingface_hub's version.
        raise ProfileError(f"{repository} cannot be downloaded: {describe(error)}.") from None


def _repository(name: str) -> str:
    """Expands a short name, such as `resnet18`, `dinov2-small` or `siglip`, to its repository."""
    if "/" in name:
        return name
    if name.startswith("dinov2"):
        return f"facebook/{name}"
    if name.startswith("siglip"):
        return SIGLIP.model if name == "siglip" else f"google/{name}"
    import timm

    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError:  # An unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise ProfileError(
            f"{name!r} is not a timm model with weights, a DINOv2, a SigLIP or a folder. "
            "Try facebook/dinov2-small, siglip or timm/resnet50.a1_in1k."
        )
    return config.hf_hub_id


def _is_reachable(url: str) -> bool:
    """Whether the server answers within `_PROBE_TIMEOUT`.

    The probe runs on a thread, before any download, since the hub's client and DNS both retry for
    minutes. It uses that client's session, and so its proxies and certificates.
    """
    from huggingface_hub import get_session

    answered = threading.Event()

    def probe() -> None:
        with suppress(Exception):  # Which HTTP library raises depends on the hub client's version.
            get_session().head(url, timeout=_PROBE_TIMEOUT)  # Any status shows that it is there.
            answered.set()

    thread = threading.Thread(target=probe, daemon=True)
    thread.start()
    thread.join(_PROBE_TIMEOUT)
    return answered.is_set()
