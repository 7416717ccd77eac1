"""Install nlpilot with each real installer, give its source a newer version, and let it update itself."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import real

SOURCE = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX paths")


@pytest.fixture
def run(tmp_path):
    tools = real.pip("installers", "pipx", "uv")
    env = {
        **real.INSTALL_ENV,
        **{name: value for name, value in os.environ.items() if name.startswith(("NLPILOT_", "GIT_"))},
        **dict.fromkeys(("PIPX_BIN_DIR", "UV_TOOL_BIN_DIR"), str(tmp_path / "env/bin")),
        **{name: str(tmp_path / name) for name in ("PIPX_HOME", "PIPX_MAN_DIR", "UV_TOOL_DIR")},
        "PATH": os.pathsep.join([str(tmp_path / "env/bin"), str(tools), real.INSTALL_ENV["PATH"]]),
        "PIP_NO_COMPILE": "0",  # pip reads it inverted: this skips compiling, which is most of the time
    }

    def run(*argv):
        done = subprocess.run(list(map(str, argv)), env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def release(run, tmp_path):
    """`release(version)` commits and tags that version in a copy of the source, which is `release.folder`."""
    folder = tmp_path / "origin"
    for name in ("nlpilot_tui", "themes"):
        shutil.copytree(SOURCE / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(SOURCE / name, folder)
    run("git", "init", "-b", "main", folder)

    def release(version):
        module = folder / "nlpilot_tui/__init__.py"
        module.write_text(re.sub(r'__version__ = ".*"', f'__version__ = "{version}"', module.read_text()))
        run("git", "-C", folder, "add", ".")
        run("git", "-C", folder, "commit", "-m", version)
        run("git", "-C", folder, "tag", f"v{version}")

    release.folder = folder
    release("7.0.0")
    return release


def installer(run, name, tmp_path):
    if name in ("pipx", "uv tool"):
        return [*name.split(), "install", "--python", sys.executable]
    run(sys.executable, "-m", "venv", *["--without-pip"] * (name == "uv"), tmp_path / "env")
    python = tmp_path / "env/bin/python"
    return ["uv", "pip", "install", "--python", python] if name == "uv" else [python, "-m", "pip", "install"]


@pytest.mark.parametrize("name", ["pip", "pipx", "uv", "uv tool"])
def test_a_git_url_gains_a_newer_tag(run, release, tmp_path, name):
    host = "localhost" * (name == "pip")
    run(*installer(run, name, tmp_path), f"nlpilot-tui[gateway] @ git+file://{host}{release.folder}@v7.0.0")
    assert "up to date" in run("nlpilot", "update")
    release("7.1.0")
    assert "v7.1.0" in run("nlpilot", "update", "--check") and "7.0.0" in run("nlpilot", "--version")
    assert "Updated" in run("nlpilot", "update") and "7.1.0" in run("nlpilot", "--version")
    assert "up to date" in run("nlpilot", "update")
    assert any(tmp_path.glob("**/site-packages/uvicorn")), "the extra was lost"


@pytest.mark.parametrize("name", ["pip", "uv tool"])
def test_a_branch_gains_a_commit_of_the_same_version(run, release, tmp_path, name):
    run(*installer(run, name, tmp_path), f"git+{release.folder.as_uri()}@main")
    (release.folder / "nlpilot_tui/added.py").touch()
    run("git", "-C", release.folder, "add", ".")
    run("git", "-C", release.folder, "commit", "-m", "Add")
    assert "Updated" in run("nlpilot", "update") and "up to date" in run("nlpilot", "update")
    assert any(tmp_path.glob("**/site-packages/nlpilot_tui/added.py"))


@pytest.mark.parametrize("flags", [[], ["-e"]])
def test_a_checkout_is_pulled_and_installed(run, release, tmp_path, flags):
    run("git", "clone", release.folder, tmp_path / "my clone")
    run(*installer(run, "uv", tmp_path), *flags, tmp_path / "my clone")
    release("7.1.0")
    assert "Updated" in run("nlpilot", "update") and "7.1.0" in run("nlpilot", "--version")


def test_a_wheel_gains_a_newer_one_beside_it(run, release, tmp_path):
    build = ["uv", "build", "--wheel", "-o", tmp_path / "wheels", release.folder]
    run(*build)
    run(*installer(run, "uv tool", tmp_path), *(tmp_path / "wheels").glob("*.whl"))
    release("7.1.0")
    run(*build)
    assert "Updated" in run("nlpilot", "update") and "7.1.0" in run("nlpilot", "--version")
