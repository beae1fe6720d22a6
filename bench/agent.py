"""A real `antiphon serve` in a process of its own, on loopback."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Agent:
    url: str
    process: subprocess.Popen[str]

    @property
    def peak_gb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


@contextlib.contextmanager
def running_agent(
    *options: str, command: Sequence[str] = (sys.executable, "-m", "antiphon"), **popen: Any
) -> Iterator[Agent]:
    serve = [*command, "serve", "--port", "0", "--ice-address", "127.0.0.1", *options]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            assert process.stdout
            ready = process.stdout.readline()
            if "http://" not in ready:
                raise RuntimeError(f"The agent did not start: {ready!r}")
            yield Agent(ready.split()[-1], process)
        finally:
            process.terminate()
            try:
                process.wait(10)
            finally:
                process.kill()
