"""The routes."""

import functools

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest

from antiphon.call.models import Models
from antiphon.errors import AntiphonError
from antiphon.paths import bundled
from antiphon.server.access import add_security_headers, own_origin_only
from antiphon.server.refusal import refusal
from antiphon.server.speech import create_speech
from antiphon.server.stream import stream, stream_config
from antiphon.server.studio import LARGEST_TEXT_BYTES, Studio
from antiphon.server.switchboard import Switchboard
from antiphon.settings import Settings
from antiphon.speak.catalogue import list_voices
from antiphon.speak.voice import MOST_GUIDANCE, MOST_STEPS
from antiphon.wire.events import RequestError, SessionChange, parse_session
from antiphon.wire.peer import BadOffer

LARGEST_REQUEST = 256 * 1024
_OTHER_MODES = ("echo", "voice-changer")


def make_app(models: Models, settings: Settings) -> web.Application:
    """The application takes over the models, and closes them when it is cleaned up."""
    routes = _Routes(models, settings)
    app = web.Application(
        middlewares=[own_origin_only(settings.host)],
        client_max_size=LARGEST_REQUEST,
        handler_args={"max_line_size": LARGEST_TEXT_BYTES},  # /stream has its text in the query
    )
    app.on_response_prepare.append(add_security_headers)
    app.on_shutdown.append(routes.studio.stop)
    app.on_cleanup.append(routes.close)
    app.add_routes(
        [
            web.get("/", routes.page),
            web.static("/static", bundled("static")),
            web.get("/antiphon/info", routes.info),
            web.post("/v1/realtime/calls", routes.call),
            web.post("/v1/realtime/calls/{id}/hangup", routes.hang_up),
            web.post("/v1/audio/speech", functools.partial(create_speech, routes.studio)),
            web.get("/config", functools.partial(stream_config, routes.studio)),
            web.get("/stream", functools.partial(stream, routes.studio)),
            web.get("/healthz", routes.alive),
            web.get("/readyz", routes.ready),
            web.get("/metrics", routes.metrics),
        ]
    )
    return app


class _Routes:
    def __init__(self, models: Models, settings: Settings) -> None:
        self._models = models
        self._settings = settings
        self._switchboard = Switchboard(models, settings)
        self.studio = Studio(models, settings)
        self._metrics = CollectorRegistry()
        ProcessCollector(registry=self._metrics)
        active = Gauge("antiphon_calls_active", "Calls in progress", registry=self._metrics)
        active.set_function(lambda: len(self._switchboard.calls))
        streams = Gauge("antiphon_streams_active", "Streams of speech without a call", registry=self._metrics)
        streams.set_function(lambda: len(self.studio.streams))

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(bundled("static") / "index.html")

    async def info(self, request: web.Request) -> web.Response:
        models = self._models
        engines = {entry.name: (entry.language, entry.engine) for entry in list_voices()}
        engine = "vibevoice" if (self._settings.voice or "").endswith(".pt") else "piper"
        engines.setdefault(models.voice.name, (models.voice.language, engine))
        return web.json_response(
            {
                "models": {"stt": models.stt.name, "llm": models.llm.name, "voice": models.voice.name},
                "language": self._settings.language,
                "instructions": self._settings.instructions,
                "sampling": {
                    "guidance": {"value": self._settings.guidance, "max": MOST_GUIDANCE},
                    "steps": {"value": self._settings.steps, "max": MOST_STEPS},
                },
                "voices": [
                    {"name": name, "language": language, "engine": engine}
                    for name, (language, engine) in engines.items()
                ],
            }
        )

    async def call(self, request: web.Request) -> web.Response:
        if request.query.get("model") in _OTHER_MODES:
            return refusal(501, "This server has only the assistant. Leave out ?model=.")
        try:
            offer, session = await _read_offer(request)
            if self._switchboard.full:
                return self._busy()
            call_id, answer = await self._switchboard.answer(offer, session)
        except (BadOffer, RequestError) as error:
            return refusal(400, str(error))
        except AntiphonError as error:
            return refusal(500, str(error))
        location = {"Location": f"/v1/realtime/calls/{call_id}"}
        return web.Response(status=201, text=answer, content_type="application/sdp", headers=location)

    async def hang_up(self, request: web.Request) -> web.Response:
        if request.match_info["id"] not in self._switchboard.calls:
            return refusal(404, "There is no such call.")
        await self._switchboard.hang_up(request.match_info["id"])
        return web.Response()

    async def alive(self, request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(self, request: web.Request) -> web.Response:
        return self._busy() if self._switchboard.full else web.Response(text="ok")

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(self._metrics), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    async def close(self, app: web.Application) -> None:
        await self._switchboard.close()
        await self._models.close()

    def _busy(self) -> web.Response:
        return refusal(
            503, f"All {self._settings.max_calls} lines are busy. Try again, or raise --max-calls."
        )


async def _read_offer(request: web.Request) -> tuple[str, SessionChange]:
    """Bare SDP, or a form with the parts `sdp` and `session`."""
    try:
        if request.content_type != "multipart/form-data":
            return (await request.read()).decode(), SessionChange()
        form = {name: _text_of(part) for name, part in (await request.post()).items()}
    except ValueError as error:
        raise RequestError(
            "invalid_value", "The body is neither SDP nor a form with an `sdp` part."
        ) from error
    return form.get("sdp", ""), parse_session(form.get("session", "{}"))


def _text_of(part: str | bytes | bytearray | web.FileField) -> str:
    content = part.file.read() if isinstance(part, web.FileField) else part
    return content if isinstance(content, str) else content.decode()
