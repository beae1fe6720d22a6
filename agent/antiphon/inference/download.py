"""Models by name from the Hugging Face hub. What is already on disk costs no request."""

import contextlib
import http.client
import logging
import os
import urllib.request
from collections.abc import Callable
from pathlib import Path

from antiphon.errors import AntiphonError, first_line

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

import huggingface_hub as hub
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)

log = logging.getLogger(__name__)

_NETWORK_ERROR = HfHubHTTPError.__bases__[0]  # of httpx or httpx2, whichever this version of the hub uses
_MODEL_FILES = ["*.json", "*.jinja", "*.txt", "*.model", "model.safetensors", "model-*.safetensors"]


def fetch_model(name: str, *, with_tokenizer: bool = True) -> Path:
    """The folder of a model in transformers' layout, given that folder or a hub name."""
    needed = ["config.json", *["tokenizer.json"] * with_tokenizer, "*.safetensors"]

    def missing(folder: Path) -> list[str]:
        return [pattern for pattern in needed if not any(folder.glob(pattern))]

    def download(offline: bool) -> str:
        found = hub.snapshot_download(
            name, allow_patterns=_MODEL_FILES, ignore_patterns="*/*", local_files_only=offline
        )
        if offline and missing(Path(found)):  # as after `fetch_file` of one of its files
            raise LocalEntryNotFoundError(name)
        return found

    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _fetch(name, download)
    if absent := missing(folder):
        raise AntiphonError(f"{name} has no {absent[0]}. Choose another, or save it anew with transformers.")
    return folder


def fetch_file(repository: str, path: str) -> Path:
    def download(offline: bool) -> str:
        if not offline:  # without a network this fails at once, where the download retries for half a minute
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, path))
        return hub.hf_hub_download(repository, path, local_files_only=offline)

    return _fetch(f"{repository}/{path}", download)


def fetch_url(url: str, file: Path) -> None:
    log.info("Downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise AntiphonError(
            f"Can't download {url} ({first_line(error)}). Connect to the network once, "
            "or give the path of a local copy."
        ) from error
    file.write_bytes(content)


def _fetch(name: str, download: Callable[[bool], str]) -> Path:
    try:
        with contextlib.suppress(LocalEntryNotFoundError):
            return Path(download(True))
        log.info("Downloading %s", name)
        return Path(download(False))
    except HFValidationError as error:
        raise AntiphonError(f"{name} is neither a folder nor a hub name. Check its spelling.") from error
    except Exception as error:  # the hub passes on the errors of its HTTP and storage libraries
        raise AntiphonError(f"Can't download {name}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
    if isinstance(answer, HfHubHTTPError):
        status = answer.response.status_code
        if status in (401, 403, 404):
            return f"the hub refused it ({status}). Check its spelling, or set HF_TOKEN if it is private."
        return f"the hub answered {status}. Try again later."
    if isinstance(error, LocalEntryNotFoundError | OfflineModeIsEnabled | _NETWORK_ERROR):
        return "the hub can't be reached. Connect to the network once, or give the path of a local copy."
    return (
        f"{first_line(error)}. Make room in {hub.constants.HF_HUB_CACHE}, or set HF_HOME to another folder."
    )
