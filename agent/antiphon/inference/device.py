"""Where the models run."""

import shutil

from antiphon.errors import AntiphonError


def find_device(wanted: str) -> str:
    """One of cpu, cuda and mps. Where NVIDIA's driver is missing, `auto` needs no slow import of torch."""
    if wanted == "cpu" or (wanted == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    device = "cuda" if wanted == "auto" else wanted
    if getattr(torch, device).is_available():
        return device
    if wanted == "auto":
        return "cpu"
    raise AntiphonError(
        f"torch finds no {wanted} device here. Check its driver and build, or use --device cpu."
    )
