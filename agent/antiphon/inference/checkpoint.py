"""A model folder in transformers' layout, read without torch."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from antiphon.errors import AntiphonError

Tensor = NDArray[np.float32]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = self.settings("config.json")

    def settings(self, file: str) -> dict[str, Any]:
        """A JSON file of the folder; empty if there is none."""
        path = self.folder / file
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (OSError, ValueError) as error:
            raise self._damaged(file, error) from error

    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        except Exception as error:  # the library raises nothing narrower
            raise self._damaged("tokenizer.json", error) from error

    def __contains__(self, name: str) -> bool:
        return name in self._file_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._file_of)

    def __getitem__(self, name: str) -> Tensor:
        return np.asarray(self.as_stored(name, "numpy"), np.float32)

    def as_stored(self, name: str, framework: str) -> Any:
        if name not in self:
            raise self._damaged("the weights", f"{name} is missing")
        with safe_open(self._file_of[name], framework) as file:
            return file.get_tensor(name)

    def joined(self, *names: str) -> Tensor:
        """Projections of the same input, stacked into one."""
        return np.concatenate([self[name] for name in names])

    @cached_property
    def _file_of(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for path in sorted(self.folder.glob("*.safetensors")):
            try:
                with safe_open(path, "numpy") as file:
                    files |= dict.fromkeys(file.keys(), path)
            except SafetensorError as error:
                raise self._damaged(path.name, error) from error
        return files

    def _damaged(self, part: str, cause: object) -> AntiphonError:
        return AntiphonError(f"Can't read {part} in {self.folder} ({cause}). Download the model again.")
