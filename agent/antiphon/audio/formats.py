"""What audio can be asked for: formats, by their file extensions, and speeds."""

from dataclasses import dataclass, field

SLOWEST, FASTEST = 0.25, 4.0


@dataclass(frozen=True)
class Format:
    container: str
    codec: str
    media_type: str
    bit_rate: int = 0
    options: dict[str, str] = field(default_factory=dict)


# A page of Ogg is otherwise a second long, and nothing is sent until it is full.
_OPUS = Format("ogg", "libopus", "audio/ogg", 48_000, {"page_duration": "40000"})

FORMATS = {
    "wav": Format("wav", "pcm_s16le", "audio/wav"),
    "flac": Format("flac", "flac", "audio/flac"),
    "mp3": Format("mp3", "libmp3lame", "audio/mpeg", 64_000),
    "opus": _OPUS,
    "ogg": _OPUS,
    "aac": Format("adts", "aac", "audio/aac", 64_000),
    # In fragments, because a whole file's index grows in memory, and can't go down a pipe.
    "m4a": Format("ipod", "aac", "audio/mp4", 64_000, {"movflags": "delay_moov", "frag_duration": "1000000"}),
    "pcm": Format("s16le", "pcm_s16le", "audio/pcm"),
}
