"""Converting a model once, and keeping the result."""

import hashlib
import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from antiphon.errors import AntiphonError
from antiphon.paths import cache_folder

log = logging.getLogger(__name__)


def converted(source: Path, recipe: str, convert: Callable[[Path], None]) -> Path:
    """The folder that `convert` fills from the file or folder `source`.

    `recipe` names the conversion and its version.
    """

    def fill(folder: Path) -> None:
        log.info("Preparing a model, this once (%s)", recipe)
        convert(folder)

    return cached(f"{recipe}-{_fingerprint(source)}", fill)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder of the cache. It appears whole or not at all, even if a process is killed or races another."""
    target = cache_folder() / name
    if target.is_dir():
        return target
    unfinished = target.with_name(f"{target.name}.unfinished")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not target.is_dir():
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                try:
                    fill(unfinished)
                    unfinished.rename(target)
                finally:
                    shutil.rmtree(unfinished, ignore_errors=True)
    except OSError as error:
        raise AntiphonError(
            f"Can't write a converted model: {error.strerror or error}. "
            f"Make room in {target.parent}, or set ANTIPHON_CACHE to another folder."
        ) from error
    return target


def _fingerprint(source: Path) -> str:
    files = sorted(filter(Path.is_file, source.iterdir())) if source.is_dir() else [source]
    facts = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
