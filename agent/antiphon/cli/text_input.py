"""The text for `antiphon say`, read a little at a time."""

import codecs
import contextlib
import io
import os
import stat
import sys
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from antiphon.errors import AntiphonError, first_line
from antiphon.tasks import in_daemon_thread

BLOCK_BYTES = 4096
LONGEST_LINE_BYTES = 4096


class TextInput:
    """A file is read through first, so that a fault in it shows now and not after an hour of speech."""

    def __init__(self, file: io.FileIO, name: str) -> None:
        self.status = os.fstat(file.fileno())
        self.length: int | None = None  # in characters, unless they are still arriving
        self._file = file
        self._name = name
        self._is_whole = stat.S_ISREG(self.status.st_mode)
        if self._is_whole:
            start = file.tell()
            self.length = sum(map(len, self._decode()))
            file.seek(start)

    async def pieces(self) -> AsyncGenerator[str, None]:
        pieces = self._decode()
        while (piece := await in_daemon_thread(lambda: next(pieces, None))) is not None:
            yield piece

    def _decode(self) -> Iterator[str]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
        try:
            while block := self._file.read(BLOCK_BYTES):
                rest_of_line = self._file.readline(LONGEST_LINE_BYTES) if self._is_whole else b""
                yield decoder.decode(block + rest_of_line)
            yield decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            raise AntiphonError(f"{self._name} is not UTF-8 text. Save it as plain text in UTF-8.") from error
        except OSError as error:
            raise _unreadable(self._name, error) from error


@contextlib.contextmanager
def open_text(path: Path | None) -> Iterator[TextInput]:
    """Standard input, if there is no path. Unbuffered, so that a read gives whatever has arrived."""
    name = str(path or "Standard input")
    try:
        file = io.FileIO(path) if path else io.FileIO(sys.stdin.fileno(), closefd=False)
    except OSError as error:
        raise _unreadable(name, error) from error
    with file:
        yield TextInput(file, name)


def _unreadable(name: str, error: OSError) -> AntiphonError:
    return AntiphonError(f"Can't read {name} ({first_line(error)}). Give the path of a text file.")
