"""Call a tool directly, on a real workspace, with whatever it asks for granted."""

import os
import time
from pathlib import Path

import pytest

from nlpilot_tui import tools
from nlpilot_tui.config.settings import Settings
from nlpilot_tui.core.discovery import members
from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import ToolCall
from nlpilot_tui.core.tool import Grant, Output
from nlpilot_tui.tools import spare
from nlpilot_tui.tools.base import ToolContext, ToolFunction
from nlpilot_tui.workspace.workspace import Workspace
from tests.support.harness import Driver


class Bench:
    def __init__(self, root):
        self.user = Driver(None)
        self.streamed = []
        self.settings = Settings()
        self.workspace = Workspace(root, self.settings)
        self.context = ToolContext(
            self.workspace, self.settings, self.user.channel, lambda _, text: self.streamed.append(text)
        )

    async def prepare(self, name, **args):
        found = next(each for package in (tools, spare) for each in members(package, ToolFunction) if each.name == name)
        return await found.bind(self.context).prepare(ToolCall("call", name, args))

    async def __call__(self, name, **args):
        try:
            action = await self.prepare(name, **args)
            return await action.run(Grant(change=action.change))
        except ToolError as error:
            return Output(str(error), failed=True)


@pytest.fixture
async def use(project):
    """`await use("view", path="a")` gives the tool's `Output`."""
    bench = Bench(project)
    yield bench
    await bench.workspace.close()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """`stand_in(name, script)` puts a shell script first on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        return folder

    return add


@pytest.fixture
def ends():
    """`ends(pid)` says whether the process is gone, or soon is."""

    def gone(pid):
        try:
            os.kill(int(pid), 0)
            return Path("/proc").is_dir() and ") Z" in Path(f"/proc/{int(pid)}/stat").read_text()
        except (ProcessLookupError, FileNotFoundError):
            return True

    return lambda pid: any(gone(pid) or time.sleep(0.02) for _ in range(500))
