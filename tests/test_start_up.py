"""`antiphon serve` as a user starts it, where things go wrong."""

import contextlib
import http.server
import os
import signal
import socket
import subprocess
import sys
import threading
import urllib.request

import pytest
from aiohttp.test_utils import unused_port

from antiphon.inference.download import fetch_model
from antiphon.settings import read_settings
from bench.agent import running_agent


def antiphon(*arguments, **variables):
    command = [sys.executable, "-m", "antiphon", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=200)


def complaint(*arguments, **variables):
    result = antiphon(*arguments, **variables)
    assert result.returncode == 1
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("Downloading ")]
    return line


@contextlib.contextmanager
def hub_that_answers(status):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_error(status)

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_warm_start_asks_the_hub_nothing_and_loads_no_torch_and_ctrl_c_is_clean(agent_url, tmp_path):
    with hub_that_answers(500) as hub, (tmp_path / "log").open("w") as log:
        variables = os.environ | {"HF_ENDPOINT": hub.url, "PYTHONPROFILEIMPORTTIME": "1"}
        with running_agent(env=variables, stderr=log) as agent:
            assert urllib.request.urlopen(f"{agent.url}/readyz").status == 200
            agent.process.send_signal(signal.SIGINT)
            assert agent.process.wait(20) == 0
    lines = (tmp_path / "log").read_text().splitlines()
    assert hub.requests == []
    assert [line for line in lines if not line.startswith("import time:")] == []
    assert not {"torch", "transformers"} & {line.split()[-1] for line in lines}


def test_no_network_and_no_models(tmp_path):
    line = complaint(
        "serve", "--port", "0", HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=f"http://127.0.0.1:{unused_port()}"
    )
    assert line.endswith(
        "the hub can't be reached. Connect to the network once, or give the path of a local copy."
    )


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refused_or_misspelt_model(agent_url, status):
    with hub_that_answers(status) as hub:
        line = complaint("download", "--stt", "openai/wisper-base", HF_ENDPOINT=hub.url)
    assert f"openai/wisper-base: the hub refused it ({status}). Check its spelling" in line


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = complaint("serve", ANTIPHON_PORT=str(taken.getsockname()[1]))
    assert line.endswith("Address already in use. Choose another --port or --host.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--port", "eighty"], "Bad value for --port (ANTIPHON_PORT)"),
        (["--ice-address", "here"], "Bad value for --ice-address"),
        (["--voice", "en_US-brice-medium"], "en_US-bryce-medium"),
        (["--stt", "./no/such/folder"], "neither a folder nor a hub name"),
        (["--llm", "http://"], "not a URL"),
    ],
)
def test_a_bad_option(agent_url, arguments, cause):
    assert cause in complaint("serve", "--port", "0", *arguments)


def test_an_option_beats_its_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("ANTIPHON_MAX_CALLS", "3")
    monkeypatch.setenv("ANTIPHON_LLM", "bot:reply")
    monkeypatch.setenv("ANTIPHON_GREETING", "Hello")
    settings = read_settings(greeting="Hi")
    assert (settings.greeting, settings.max_calls, settings.llm, settings.host) == (
        "Hi",
        3,
        "bot:reply",
        "127.0.0.1",
    )


def test_the_voices_are_listed():
    assert sum(line.endswith("(default)") for line in antiphon("voices").stdout.splitlines()) == 1


def test_model_code_imports_no_media_library():
    modules = "antiphon.listen.whisper, antiphon.think.load, antiphon.speak.catalogue, antiphon.speak.narrate"
    check = f"import sys, {modules}; print({{'aiortc', 'aiohttp', 'av'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


def test_a_model_that_fails_in_an_unforeseen_way(agent_url, tmp_path):
    for file in fetch_model(read_settings().llm).iterdir():
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "chat_template.jinja").write_text("{% nonsense %}")
    assert "(TemplateSyntaxError: " in complaint("serve", "--port", "0", "--llm", str(tmp_path))
