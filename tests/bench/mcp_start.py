"""How soon the full screen takes keys, and how promptly while servers connect: no MCP server against ten."""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.harness import KEY, model_flags
from tests.support.mcp_server import stdio_entry
from tests.support.model_server import ModelServer, Reply
from tests.support.terminal import Terminal

RUNS = 5
KEYS = 40


def measure(servers):
    """Seconds to the first key, for the slowest later key, and to exit; and the size of the first request."""
    with tempfile.TemporaryDirectory() as home, ModelServer([Reply("Answered.")]) as model:
        entries = {f"service{number}": stdio_entry("extra=20") for number in range(servers)}
        Path(home, "mcp.json").write_text(json.dumps({"mcpServers": entries}))
        env = {"HOME": home, "NLPILOT_HOME": home, "NLPILOT_API_KEY": KEY, "NLPILOT_UPDATE_CHECK": "false"}
        began = time.monotonic()
        with Terminal(*model_flags(model), env=env) as terminal:
            terminal.wait_for(lambda: terminal.text.strip())
            echoes = []
            for typed in range(1, KEYS + 1):
                terminal.send("§")
                terminal.wait_for(lambda typed=typed: terminal.text.count("§") == typed)
                echoes.append(time.monotonic() - began)
                time.sleep(0.05)
                began = time.monotonic()
            terminal.send("\r")
            terminal.wait_for("Answered.")
            began = time.monotonic()
            terminal.process.terminate()
            terminal.wait_for_exit()
            return echoes[0], max(echoes[1:]), time.monotonic() - began, model.requests[0].size


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        rounds = [{servers: measure(servers) for servers in (0, 10)} for _ in range(RUNS)]
        for servers in (0, 10):
            first, slowest, leaving, size = map(
                statistics.median, zip(*(each[servers] for each in rounds), strict=True)
            )
            print(
                f"{servers:2} servers, {servers * 30:3} tools: first key {first * 1000:.0f} ms, slowest later key "
                f"{slowest * 1000:.0f} ms, exit {leaving * 1000:.0f} ms, first request {size:,} bytes"
            )
