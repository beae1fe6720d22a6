"""Who may use the server: its own page and programs, not other sites that the user has open."""

import ipaddress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from antiphon.server.refusal import refusal

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def own_origin_only(listening_on: str) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        own = _origin(f"{request.scheme}://{request.headers.get('Host', '')}")
        if own is None or not _is_this_server(own.host or "", listening_on):
            return refusal(
                403, "This server answers only to localhost, or to the address that it listens on."
            )
        if "Origin" in request.headers and _origin(request.headers["Origin"]) != own:
            return refusal(403, "Pages from other origins may not use this server. Open its own page.")
        return await handler(request)

    return check


async def add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _origin(text: str) -> URL | None:
    try:
        return URL(text).origin()
    except ValueError:
        return None


def _is_this_server(host: str, listening_on: str) -> bool:
    """Any site can point a name of its own at this machine (DNS rebinding), so names don't count."""
    if host in ("localhost", listening_on.lower()):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback or listening_on in ("0.0.0.0", "::")
    except ValueError:
        return False
