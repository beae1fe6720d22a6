"""The folder of recorded speech that benchmarks and some tests read (docs/development.md)."""

import csv
import os
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path


@dataclass(frozen=True)
class Clip:
    path: Path
    text: str
    speech_start: float  # in seconds, as labelled by Silero
    speech_end: float


def clips(*patterns: str, language: str = "en") -> list[Clip]:
    if "ANTIPHON_SPEECH" not in os.environ:
        raise SystemExit("Set ANTIPHON_SPEECH to a folder of recorded speech (docs/development.md).")
    folder = Path(os.environ["ANTIPHON_SPEECH"])
    with (folder / "manifest.tsv").open(encoding="utf-8") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        Clip(
            folder / row["file"], row["text"], float(row["speech_start"] or 0), float(row["speech_end"] or 0)
        )
        for row in rows
        if row["language"] in (language, "") and any(fnmatch(row["file"], pattern) for pattern in patterns)
    ]
