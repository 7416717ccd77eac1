"""The `local` provider, with the real llama.cpp wheel and a small real model."""

import importlib.util
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from nlpilot_tui.core.events import Progress
from nlpilot_tui.core.messages import UserMessage
from nlpilot_tui.core.provider import ToolSpec
from tests.support import real
from tests.support.small_model import small_gguf

LOCAL = {"provider": "local", "base_url": None}
WEATHER = ToolSpec(
    "get_weather",
    "Get the current weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
pytestmark = pytest.mark.timeout(900)
needs_extra = pytest.mark.skipif(not importlib.util.find_spec("xllamacpp"), reason="needs the local extra")


@pytest.fixture
def hub(monkeypatch):
    """Serves the small model as me/small/small.gguf, the way Hugging Face does."""
    path = small_gguf()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_HEAD(self):
            found = self.path.startswith("/me/small/resolve/") and self.path.endswith("/small.gguf")
            self.send_response(200 if found else 404)
            self.send_header("Content-Length", str(path.stat().st_size * found))
            self.send_header("ETag", '"abc"')
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            return found

        def do_GET(self):
            if self.do_HEAD():
                with path.open("rb") as file:
                    self.connection.sendfile(file)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", "hub-cache")
        yield server
        server.shutdown()


@needs_extra
async def test_a_file_on_disk_calls_a_tool_behind_a_key_and_ends_with_the_session(start):
    driver = await start(model=str(small_gguf()), max_output_tokens=60, **LOCAL)
    models = driver.session.agent.models
    for _ in range(12):
        reply = await models.complete("Use the tool.", [UserMessage("What is the weather in Paris?")], (WEATHER,))
        if reply.calls:
            break
    assert reply.calls[0].name == "get_weather" and models.info.window == 8192
    server = models.connections.open["local"].server
    assert server.url.startswith("http://127.0.0.1:")
    assert httpx2.post(f"{server.url}/chat/completions", json={}, trust_env=False).status_code == 401
    await driver.session.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port))


@needs_extra
async def test_a_download_shows_progress_and_then_needs_no_network(start, hub):
    driver = await start(model="me/small/small.gguf", **LOCAL)
    await driver.session.agent.models.ready()
    assert any(each.fraction and "Downloading small.gguf" in each.label for each in driver.seen(Progress))
    await driver.session.close()
    hub.shutdown()
    again = await start(model="me/small/small.gguf", **LOCAL)
    await again.session.agent.models.ready()
    assert not any("Downloading" in each.label for each in again.seen(Progress))


@needs_extra
async def test_a_failed_download_and_a_damaged_file_each_get_a_sentence(start, hub, project):
    (project / "bad.gguf").write_bytes(b"GGUF" + bytes(100))
    for model, words in (("me/small/other.gguf", "could not be downloaded"), ("bad.gguf", "could not load")):
        driver = await start(model=model, **LOCAL)
        assert words in (await driver.send("go")).error and driver.seen(Progress)[-1] == Progress("")


def test_the_wizard_installs_llama_cpp_on_consent(tmp_path, request, home):
    model, python = small_gguf(), tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", request.config.rootpath], env=real.INSTALL_ENV, check=True)
    # The real home holds pip's configuration. nlpilot's own files stay in the scratch one.
    env = {**real.INSTALL_ENV, "NLPILOT_HOME": str(home / "nlpilot")}

    def run(*args, answers=""):
        return subprocess.run(
            [python, "-m", "nlpilot_tui", *args], input=answers, env=env, capture_output=True, text=True
        )

    login = run("login", answers=f"local\n{model}\ny\n")
    assert login.returncode == 0 and "Install llama.cpp" in login.stdout + login.stderr, login.stderr
    task = run("-p", "Say hello.", "--output-format=json", "--max-steps=1", "--max-output-tokens=20")
    assert "usage" in [json.loads(line)["type"] for line in task.stdout.splitlines()], task.stderr
