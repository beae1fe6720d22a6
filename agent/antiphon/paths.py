"""Where Antiphon's own files are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).parent


def bundled(folder: str) -> Path:
    """A folder that a wheel carries inside the package, and a checkout keeps at its root."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parents[1] / folder


def cache_folder() -> Path:
    """Where converted models are kept. It can be deleted at any time."""
    return Path(os.environ.get("ANTIPHON_CACHE") or platformdirs.user_cache_dir("antiphon"))
