import errno
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from antiphon.errors import AntiphonError
from antiphon.inference.convert import converted


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))
    (tmp_path / "model").write_text("first")
    return tmp_path / "model"


def test_two_first_runs_at_once_convert_once(source):
    runs = []

    def convert(folder):
        runs.append(folder)
        time.sleep(0.1)
        (folder / "graph").write_text("whole")

    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda _: (converted(source, "test", convert) / "graph").read_text(), range(2))
    assert (list(found), len(runs)) == (["whole", "whole"], 1)


def test_a_changed_model_is_converted_again(source):
    def convert(folder):
        (folder / "graph").write_text(source.read_text())

    converted(source, "test", convert)
    source.write_text("the second")
    assert (converted(source, "test", convert) / "graph").read_text() == "the second"


def test_the_start_after_a_killed_conversion_works(source):
    killed = (
        "import os, pathlib, sys; from antiphon.inference.convert import converted;"
        "converted(pathlib.Path(sys.argv[1]), 'test', lambda to: ((to / 'half').touch(), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", killed, source]).returncode == 9
    folder = converted(source, "test", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]


def test_a_full_disk_is_named_and_the_space_given_back(source):
    def convert(folder):
        (folder / "half").touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(AntiphonError, match=r"No space left on device\. Make room in .*ANTIPHON_CACHE"):
        converted(source, "test", convert)
    assert not list(source.parent.rglob("half"))
