"""A small project with secrets, links and history, in which commands are judged but never run."""

import shutil
import subprocess

import pytest

from nlpilot_tui.config.settings import Settings
from nlpilot_tui.policy.shell.judge import judge
from nlpilot_tui.workspace.workspace import Workspace

FILES = {
    **dict.fromkeys(("README.md", "a.txt", "b.txt", "docs/user guide.md", "logs/app.log", "script.sh"), "one\ntwo\n"),
    **dict.fromkeys(("src/app.py", "src/util.py", "tests/test_app.py"), "import os\n\ndef main(): ...\n"),
    **dict.fromkeys((".env", ".env.local"), "KEY=s3cr3t-value-0123\n"),
    ".env.example": "KEY=\n",
    ".gitignore": ".env\n.env.local\n*.key\nprivate\nbuild\n",
    ".nlpilotignore": "private/\n",
    "package.json": "{}\n",
    "pyproject.toml": "",
    "build/out.js": "",
    "config/server.key": "PRIVATE\n",
    "private/notes.txt": "x\n",
}


@pytest.fixture
def git(project):
    def run(*arguments):
        return subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True, text=True).stdout

    return run


@pytest.fixture(scope="session")
def template():
    """Where the first test that needs the project left a copy, since git is slow to build it."""
    return []


@pytest.fixture
def furnished(project, home, git, template, tmp_path_factory):
    if template:
        shutil.copytree(template[0], project, dirs_exist_ok=True)
    else:
        for name, text in FILES.items():
            (project / name).parent.mkdir(exist_ok=True)
            (project / name).write_text(text)
        git("init", "-qb", "main", "--template=")
        git("add", ".")
        git("commit", "-qm", "First")
        (project / "src/app.py").write_text("import os\n\ndef main(): pass\n")
        git("commit", "-qam", "Second")
        template.append(shutil.copytree(project, tmp_path_factory.mktemp("template") / "project"))
    (home / "elsewhere").mkdir()
    (home / ".bashrc").touch()
    (project / "d").mkdir()
    (project / "d/link").symlink_to(project / ".env")
    (project / "notes.lnk").symlink_to(".env")
    (project / "outside").symlink_to(home / "elsewhere")
    return project


@pytest.fixture
def verdict(project):
    """`await verdict("ls")`."""
    workspace = Workspace(project, Settings())
    return lambda command: judge(command, workspace)
