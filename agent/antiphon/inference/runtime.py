"""ONNX Runtime, set up the same way for every model."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads

from onnxruntime import InferenceSession, OrtValue, RunOptions, SessionOptions

__all__ = ["InferenceSession", "OrtValue", "RunOptions", "abandonable", "open_session"]

MOST_THREADS = 8  # these models are small: more threads only wait for memory


def open_session(graph: Path, *, threads: int | None = None, in_bursts: bool = False) -> InferenceSession:
    """`in_bursts` is for a graph that runs many times in a row, too briefly to wake threads for each."""
    options = SessionOptions()
    options.intra_op_num_threads = threads or min(_cores(), MOST_THREADS)
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # shapes change at every step
    # A pool that spins on after its run takes the cores from the next model in the chain.
    if in_bursts:
        options.add_session_config_entry("session.intra_op.spin_duration_us", "1000")
    else:
        options.add_session_config_entry("session.force_spinning_stop", "1")
    return InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@contextlib.contextmanager
def abandonable() -> Iterator[RunOptions]:
    """Options for a long run, which stops at its next node if the block is left while it goes on."""
    options = RunOptions()
    options.log_severity_level = 4
    try:
        yield options
    finally:
        options.terminate = True


def _cores() -> int:
    physical = psutil.cpu_count(logical=False) or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical
