"""Placing a call: the offer goes out over HTTP, and the answer comes back."""

import ipaddress
import json
from collections.abc import Mapping

import aiohttp
from yarl import URL

from antiphon.errors import AntiphonError

CALLS_PATH = "/v1/realtime/calls"
TIMEOUT_SECONDS = 15
MAX_ANSWER_BYTES = 1 << 16


class Refused(AntiphonError):
    def __init__(self, url: URL, status: int, reason: str) -> None:
        super().__init__(f"{_shown(url)} refused the call with HTTP {status}: {reason}")
        self.status = status


def calls_url(address: str) -> URL:
    """Complete a server's address, or its `/v1` base. Any other path, and the query, are kept."""
    try:
        url = URL(address if "://" in address else f"http://{address}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise AntiphonError(f"{address!r} is not an HTTP address. Give one such as http://127.0.0.1:8080.")
    is_bare = url.path.rstrip("/") in ("", "/v1", "/v1/realtime")
    return url.with_path(CALLS_PATH, keep_query=True) if is_bare else url


def is_loopback(url: URL) -> bool:
    try:
        return ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"


async def post_offer(url: URL, offer_sdp: str, headers: Mapping[str, str]) -> str:
    headers = {"Content-Type": "application/sdp", **headers}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)) as session,
            session.post(url, data=offer_sdp, headers=headers, allow_redirects=False) as response,
        ):
            body = await _read_start(response)
    except (aiohttp.ClientError, TimeoutError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise AntiphonError(
            f"Can't reach {_shown(url)} ({cause}). Check the address, and that the agent is running."
        ) from error
    if response.status not in (200, 201):
        raise Refused(url, response.status, _reason(body) or str(response.reason))
    return body


async def _read_start(response: aiohttp.ClientResponse) -> str:
    body = b""
    while piece := await response.content.read(MAX_ANSWER_BYTES - len(body)):
        body += piece
    return body.decode(errors="replace")


def _reason(body: str) -> str:
    """The message of an OpenAI-style error, or else the start of the body, as one printable line."""
    try:
        message = str(json.loads(body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        message = body
    return " ".join("".join(c if c.isprintable() else " " for c in message).split())[:200]


def _shown(url: URL) -> URL:
    """Without the parts that may hold a key."""
    return url.with_user(None).with_query(None)
