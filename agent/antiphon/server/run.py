"""Starting the server."""

import gc
import logging
import socket
import sys
import threading

from aiohttp import web
from yarl import URL

from antiphon.call.models import Models
from antiphon.errors import AntiphonError
from antiphon.server.app import make_app
from antiphon.settings import Settings

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    # The addresses come first, so that a mistake in them shows before a long download.
    if settings.ice_address:
        _check_media_address(str(settings.ice_address))
    with _listen(settings.host, settings.port) as listener:
        app = make_app(Models.load(settings), settings)
        address, port = listener.getsockname()[:2]
        if not address.startswith(("127.", "::1")):
            log.warning("Anyone who can reach %s can make calls: there is no key.", address)
        host = "localhost" if address in ("0.0.0.0", "::") else settings.host
        url = URL.build(scheme="http", host=host, port=port)

        # Audio has a frame due every 20 ms: neither a collection nor a busy thread may hold the loop long.
        gc.freeze()
        sys.setswitchinterval(0.001)
        web.run_app(
            app,
            sock=listener,
            access_log=None,
            shutdown_timeout=2,
            handle_signals=threading.current_thread() is threading.main_thread(),
            print=lambda _: print(f"Antiphon is ready. Open {url}", flush=True),
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=_family(host))
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise AntiphonError(
            f"Can't listen on {host} port {port}: {cause}. Choose another --port or --host."
        ) from error


def _check_media_address(address: str) -> None:
    try:
        with socket.socket(_family(address), socket.SOCK_DGRAM) as media:
            media.bind((address, 0))
    except OSError as error:
        raise AntiphonError(
            f"{address} is not an address of this machine. Choose another --ice-address."
        ) from error


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET
