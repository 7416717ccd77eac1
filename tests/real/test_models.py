"""A tool call that a real model makes runs, through real llama.cpp and real Ollama."""

import contextlib
import json
import os
import socket
import subprocess
import time

import httpx2
import pytest

from nlpilot_tui.core.messages import UserMessage
from tests.support import real
from tests.support.harness import KEY, NLPILOT
from tests.support.small_model import EXAMPLES, small_gguf
from tests.support.wire import Wire

pytestmark = pytest.mark.timeout(1800)
# The model is small and often wrong, so it is asked in several ways.
PROMPTS = ["Read notes.txt", "Read ./notes.txt", "Read notes.txt with the view tool", "View notes.txt"]
OLLAMA_TEMPLATE = """<|im_start|>system
{{ .System }}{{ if .Tools }}

You have access to the following tools:
<tools>
{{ range .Tools }}{{ . }}
{{ end }}</tools>

To call a tool, answer with:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>{{ end }}<|im_end|>
EXAMPLES{{ range .Messages }}{{ if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response><|im_end|>
{{ else if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
""".replace("EXAMPLES", EXAMPLES)
TOO_LONG = UserMessage("one two three " * 4000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(argv, ready_url):
    with subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not answers(ready_url):
                time.sleep(0.2)
            assert server.poll() is None, f"{argv[0]} did not start"
            yield
        finally:
            server.terminate()


def answers(url):
    with contextlib.suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False).is_success
    return False


def model_reads_a_file(project, provider, url):
    """Runs the real command until the model's own call has read the file, and the server has taken the result."""
    (project / "notes.txt").write_text("The door code is 4711.\n")
    flags = ["--provider", provider, "--base-url", url, "--model", "smol", "--output-format", "json"]
    limits = ["--max-steps", "2", "--max-output-tokens", "60", "--no-auto-compact"]
    for prompt in PROMPTS:
        argv, env = [*NLPILOT, *flags, *limits, "-p", prompt], {**os.environ, "NLPILOT_API_KEY": KEY}
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
        events = list(map(json.loads, done.stdout.splitlines()))
        kinds = [event["type"] for event in events]
        assert "usage" in kinds, done.stdout + done.stderr
        if any(event["type"] == "tool-result" and "4711" in str(event["data"]) for event in events):
            assert done.returncode in (0, 3) or "output limit" in done.stdout, done.stdout + done.stderr
            return
    pytest.fail("The model never called the tool.")


@pytest.fixture(scope="module")
def llama_server():
    program, port = real.conda("llama.cpp", "llama.cpp=*=cpu*") / "llama-server", free_port()
    flags = ["--jinja", "--alias", "smol", "--ctx-size", 8192, "--parallel", 1, "--temp", 0, "--threads", 1]
    url = f"http://127.0.0.1:{port}"
    with serving([program, "--model", small_gguf(), "--host", "127.0.0.1", "--port", port, *flags], f"{url}/health"):
        yield url


@pytest.mark.parametrize(("provider", "path"), [("custom", "/v1"), ("openai", "/v1"), ("anthropic", "")])
async def test_llama_cpp_on_each_of_its_protocols(llama_server, project, provider, path):
    model_reads_a_file(project, provider, llama_server + path)
    model = Wire(llama_server + path, provider, "smol")
    assert (await model.failure(TOO_LONG)).kind == "overflow"
    assert [listed.id for listed in await model.adapter.list_models()] == ["smol"]
    await model.adapter.close()


async def test_ollama(request, project, monkeypatch):
    program, weights = real.conda("ollama", "ollama=*=cpu*") / "ollama", small_gguf()
    if real.rerun_isolated(request):
        return
    url = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("OLLAMA_HOST", url)
    monkeypatch.setenv("OLLAMA_NO_CLOUD", "1")
    with serving([program, "serve"], url):
        for name, template in {"smol": OLLAMA_TEMPLATE, "toolless": "{{ .Prompt }}"}.items():
            recipe = project.parent / name
            recipe.write_text(
                f'FROM {weights}\nPARAMETER temperature 0\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n'
            )
            subprocess.run([program, "create", name, "-f", recipe], check=True, capture_output=True)
        model_reads_a_file(project, "ollama", url)
        assert httpx2.get(f"{url}/api/ps").json()["models"][0]["context_length"] == 8192  # its default is 4,096

        model = Wire(url, "ollama", "smol")
        first, second = await model.adapter.list_models()
        assert (first.id, first.window, second.description) == ("smol:latest", 8192, "cannot call tools")
        assert (await model.failure(TOO_LONG)).kind == "overflow"
        assert (await model.failure(TOO_LONG, UserMessage("And now?"))).kind == "overflow"
        assert (await model.ask(effort="high", max_output=2, tools=())).usage.output
        assert "cannot call tools" in str(await Wire(url, "ollama", "toolless").failure())
        assert "ollama pull absent" in str(await Wire(url, "ollama", "absent").failure())
