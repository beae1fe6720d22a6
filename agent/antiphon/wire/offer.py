"""Checking a stranger's SDP offer before aiortc acts on it."""

import re

from aiortc.sdp import SessionDescription

from antiphon.errors import AntiphonError

MAX_SECTIONS = 8  # each may cost a socket on every local address

_CANDIDATE_LINE = re.compile(r"\s*a\s*=\s*(candidate|remote-candidates|end-of-candidates)", re.IGNORECASE)


class BadOffer(AntiphonError):
    """An offer that can't become a call."""

    def __init__(self, cause: object) -> None:
        cause = " ".join(str(cause).split())[:200]
        super().__init__(f"Can't use this offer ({cause}). Send a WebRTC SDP offer with Opus audio.")


def without_candidates(sdp: str) -> str:
    """Leave aiortc no address to send to, and no name to look up.

    The caller's own checks reveal its address (a peer-reflexive candidate), but aioice waits for them only
    while more candidates may come. Lines are cut just as aiortc cuts them, so none can hide in another.
    """
    return "".join(f"{line}\r\n" for line in sdp.splitlines() if not _CANDIDATE_LINE.match(line))


def check_offer(sdp: str) -> None:
    try:
        sections = SessionDescription.parse(sdp).media
    except ValueError as error:
        raise BadOffer(error) from error
    if len(sections) > MAX_SECTIONS:
        raise BadOffer(f"it has more than {MAX_SECTIONS} media sections")
    offered = [media for media in sections if media.port or media.bundle_only]
    audio = [media for media in offered if media.kind == "audio"]
    if not audio:
        raise BadOffer("it has no audio")
    if not any(codec.mimeType.lower() == "audio/opus" for codec in audio[0].rtp.codecs):
        raise BadOffer("its audio has no Opus")
    if not all(media.dtls and media.dtls.fingerprints for media in offered):
        raise BadOffer("it has no DTLS role or fingerprint")
