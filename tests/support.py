"""What tests need from the machine."""

import os
import shutil
from pathlib import Path

import pytest


def program(*names):
    """The path of the first of these programs. Without one, a user's run skips and CI fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return None


def speech_folder():
    folder = os.environ.get("ANTIPHON_SPEECH")
    if not folder:
        pytest.skip("set ANTIPHON_SPEECH to a folder of recorded speech (docs/development.md)")
    return Path(folder)
