"""Where `antiphon say` puts its audio."""

import contextlib
import functools
import io
import os
import secrets
import shutil
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from antiphon.audio.encode import Encoder, StreamEncoder
from antiphon.audio.formats import Format
from antiphon.audio.pcm import SPEAK_RATE, Samples
from antiphon.errors import AntiphonError, first_line
from antiphon.tasks import in_daemon_thread


@contextlib.contextmanager
def open_output(path: Path | None, text: os.stat_result | None) -> Iterator[io.FileIO]:
    """Standard output, if there is no path. `text` is the file that is being read."""
    name = path or "standard output"
    try:
        with _open(path) as file:
            target = path.stat() if path and path.exists() else os.fstat(file.fileno())
            if text and stat.S_ISREG(text.st_mode) and os.path.samestat(text, target):
                raise AntiphonError(f"The audio would replace the text in {name}. Choose another --output.")
            if file.isatty():
                raise AntiphonError("A terminal can't play audio. Pipe it to a player, or give --output.")
            yield file
    except BrokenPipeError:
        raise  # the reader has had enough, and click ends quietly
    except OSError as error:
        raise AntiphonError(f"Can't write {name} ({first_line(error)}). Choose another --output.") from error


async def write_audio(audio: AsyncIterator[Samples], file: io.FileIO, format: Format) -> None:
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        with open(file.fileno(), "wb", closefd=False) as buffered:  # noqa: ASYNC230
            encoder = Encoder(buffered, format, SPEAK_RATE)
            with contextlib.closing(encoder):
                async for samples in audio:
                    encoder.write(samples)
    else:
        stream = StreamEncoder(format, SPEAK_RATE)
        async for samples in audio:
            await in_daemon_thread(functools.partial(_write_all, file, stream.push(samples)))
        await in_daemon_thread(functools.partial(_write_all, file, stream.flush()))


def _write_all(file: io.FileIO, content: bytes) -> None:
    while content:
        content = content[os.write(file.fileno(), content) :]


def _open(path: Path | None) -> contextlib.AbstractContextManager[io.FileIO]:
    if not path:
        return io.FileIO(sys.stdout.fileno(), "w", closefd=False)
    if path.exists() and not path.is_file():  # a named pipe, or a device
        return io.FileIO(path, "w")
    return _replacing(path.resolve())


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[io.FileIO]:
    """The new file takes the name only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".antiphon-{secrets.token_hex(4)}.part")
    try:
        with io.FileIO(draft, "x") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
