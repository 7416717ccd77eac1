import os
import sys

from nlpilot_tui.config import paths
from nlpilot_tui.config.settings import Settings
from nlpilot_tui.workspace.process import run
from nlpilot_tui.workspace.programs import find_program
from nlpilot_tui.workspace.workspace import Workspace


def test_what_may_be_read_and_written(project, tmp_path):
    workspace = Workspace(project, Settings(add_dirs=[tmp_path / "added"]))
    workspace.allow_reading(tmp_path / "skills")

    def rights(name):
        return workspace.may_read(workspace.resolve(name)), workspace.may_write(workspace.resolve(name))

    assert rights("a/../b") == rights("../added/a") == (True, True)
    assert rights("../skills/a") == rights(paths.outputs_dir() / "a") == (True, False)
    assert rights("../project-2/a") == rights("~/a") == (False, False)
    assert Workspace(project, Settings(allow_outside_cwd=True)).may_write(tmp_path)


async def test_run_feeds_stdin_and_keeps_the_streams_apart():
    script = "import sys; print(len(sys.stdin.read())); sys.exit('bad')"
    finished = await run([sys.executable, "-Sc", script], stdin=b"x" * 500_000)
    assert (finished.code, finished.text, finished.errors) == (1, "500000\n", "bad\n")


async def test_run_reports_a_timeout():
    assert (await run([sys.executable, "-Sc", "import time; time.sleep(600)"], timeout=0.05)).timed_out


def test_a_program_in_the_current_folder_is_never_found(project, monkeypatch):
    program = project / ("planted.exe" if sys.platform == "win32" else "planted")
    program.touch(0o755)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PATH", os.pathsep.join([".", ""]))
    assert find_program("planted") is None
    assert find_program("planted", [str(project)]) == str(program)
