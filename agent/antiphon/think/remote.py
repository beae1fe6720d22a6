"""Any server that speaks OpenAI's chat completions: Ollama, vLLM, llama.cpp, or a hosted one."""

import asyncio
import contextlib
import ipaddress
import json
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from typing import Any, Self

import aiohttp
from yarl import URL

from antiphon.errors import AntiphonError
from antiphon.inference.scheduler import Lane
from antiphon.think.llm import Message

log = logging.getLogger(__name__)

_CHECK_S = 3
# Ollama loads a model at its first request, which can take most of a minute.
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=60)


class RemoteLLM:
    """Keeps nothing for a call, so it is its own `Chat`."""

    def __init__(self, base_url: str, model: str) -> None:
        try:
            url = URL(base_url)
            self._shown = url.origin()  # the rest may hold a secret
        except ValueError as error:
            raise AntiphonError("--llm is not a URL. Give one such as http://localhost:11434/v1.") from error
        self.name = model
        self.takes_drafts = _is_loopback(url.host or "")
        self._base = url if url.path.strip("/") else url.with_path("/v1", keep_query=True)
        key = os.environ.get("ANTIPHON_LLM_API_KEY")
        if not key and url.host == "api.openai.com":  # no other server should ever see this one
            key = os.environ.get("OPENAI_API_KEY")
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._http: aiohttp.ClientSession | None = None  # needs the running loop

    async def check(self) -> None:
        """At start-up. With no model named, take the server's only one.

        A named model is trusted: its server may start later, and many take names that they don't list.
        """
        try:
            async with asyncio.timeout(_CHECK_S), self._request("GET", "models") as response:
                names = [str(model["id"]) for model in (await response.json())["data"] or []]
        except (AntiphonError, TimeoutError) as error:
            fault = error if isinstance(error, AntiphonError) else self._fault("did not answer in time")
            if not self.name:
                raise fault from None
            log.warning("Can't list the LLM's models. %s", fault)
            return
        finally:
            await self.close()
        listed = ", ".join(names[:10]) or "none"
        if not self.name and len(names) != 1:
            raise AntiphonError(f"Choose a model at {self._shown} with --llm-model. It has: {listed}.")
        self.name = self.name or names[0]
        if not {self.name, f"{self.name}:latest"} & set(names):
            log.warning("%s does not list %s. Check --llm-model. It has: %s.", self._shown, self.name, listed)

    def start_chat(self) -> Self:
        return self

    async def prepare(self, messages: Sequence[Message], lane: Lane) -> None:
        pass

    async def reply(self, messages: Sequence[Message], lane: Lane) -> AsyncGenerator[str, None]:
        body = {"model": self.name, "messages": messages, "stream": True}
        async with self._request("POST", "chat/completions", body) as response:
            finished = False
            async for line in response.content:
                field, _, data = line.decode().partition(":")
                if data.strip() == "[DONE]":
                    finished = True  # reading on to the end keeps the connection for the next turn
                elif field == "data" and data.strip():
                    chunk = json.loads(data)
                    if chunk.get("error"):
                        raise self._fault(f"reported {json.dumps(chunk['error'])[:300]}")
                    for choice in chunk.get("choices") or []:
                        finished = finished or bool(choice.get("finish_reason"))
                        if text := (choice.get("delta") or {}).get("content"):
                            yield text
            if not finished:
                raise self._fault("ended its answer before it was complete")

    async def close(self) -> None:
        if self._http:
            await self._http.close()
            self._http = None

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str, body: Any = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self._base.joinpath(path).with_query(self._base.query)
        self._http = self._http or aiohttp.ClientSession(headers=self._headers, timeout=_TIMEOUT)
        try:
            async with self._http.request(method, url, json=body) as response:
                if response.status in (401, 403):  # the body may quote the key
                    raise AntiphonError(
                        f"The LLM server at {self._shown} wants a key. Check ANTIPHON_LLM_API_KEY."
                    )
                if not response.ok:
                    detail = " ".join((await response.text(errors="replace")).split())[:300]
                    raise self._fault(f"answered {response.status} {detail}")
                yield response
        except TimeoutError as error:
            raise self._fault("did not answer in time") from error
        except aiohttp.ClientConnectorError as error:
            raise self._fault(f"can't be reached ({error.strerror})") from error
        except (aiohttp.ClientError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._fault(f"gave a broken answer ({type(error).__name__})") from error

    def _fault(self, what: str) -> AntiphonError:
        return AntiphonError(
            f"The LLM server at {self._shown} {what}. Check that server, --llm and --llm-model."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
