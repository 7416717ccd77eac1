"""The cached profile. While its sources are unchanged, getting it costs one listing and a few `stat` calls."""

import asyncio
import contextlib
import hashlib
import itertools
import os
from pathlib import Path

import msgspec

from nlpilot_tui import __version__
from nlpilot_tui.config import paths
from nlpilot_tui.config.files import write_atomically
from nlpilot_tui.core.errors import ConfigError

FORMAT_VERSION = 1
MOST_ENTRIES = 2000
COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
VARIABLE_FILES = (".env.example", ".env.sample", ".env.template")
MAKEFILES = ("GNUmakefile", "Makefile", "makefile")
JUSTFILES = ("justfile", "Justfile")
GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt", "Pipfile")
# The files whose content counts. Of the others, only the name does.
SOURCES = (
    *("package.json", "go.mod", "Cargo.toml", "pom.xml", "Dockerfile", ".nlpilotignore", ".github/workflows"),
    *(COMPOSE_FILES + VARIABLE_FILES + MAKEFILES + JUSTFILES + GRADLE_FILES + PYTHON_FILES),
)


class Cached(msgspec.Struct, frozen=True):
    version: int
    stamp: str
    text: str


async def terrain_of(root: Path) -> str:
    """Empty for a folder with nothing to tell."""
    stamp = _stamp(root)
    with contextlib.suppress(OSError, ValueError):
        cached = msgspec.json.decode(_cache_file(root).read_bytes(), type=Cached)
        if (cached.version, cached.stamp) == (FORMAT_VERSION, stamp):
            return cached.text
    return await asyncio.to_thread(_renewed, root, stamp)


def forget_terrain(root: Path) -> None:
    _cache_file(root).unlink(missing_ok=True)


def names_in(folder: Path) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entry.name for entry in itertools.islice(entries, MOST_ENTRIES))
    return []


def git_folder(root: Path) -> Path | None:
    """Where the repository's HEAD is. In a worktree or a submodule, `.git` is a file that points there."""
    found = next(filter(os.path.exists, (folder / ".git" for folder in (root, *root.parents))), None)
    if found and os.path.isfile(found):
        return found.parent / first_line(found).removeprefix("gitdir: ")
    return found


def first_line(path: Path) -> str:
    if os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.readline(1000).strip()
    return ""


def _renewed(root: Path, stamp: str) -> str:
    from nlpilot_tui.workspace.terrain.survey import survey

    text = survey(root) if names_in(root) or git_folder(root) else ""
    with contextlib.suppress(ConfigError):  # without a cache, it is surveyed again next time
        write_atomically(_cache_file(root), msgspec.json.encode(Cached(FORMAT_VERSION, stamp, text)))
    return text


def _stamp(root: Path) -> str:
    git = git_folder(root)
    facts: list[object] = [__version__, names_in(root)]
    for path in [*(f"{root}/{name}" for name in SOURCES), *([f"{git}/HEAD", f"{git}/logs/HEAD"] if git else [])]:
        with contextlib.suppress(OSError, ValueError):
            found = os.stat(path)
            facts.append((path, found.st_mtime_ns, found.st_ctime_ns, found.st_size))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def _cache_file(root: Path) -> Path:
    return paths.cache_dir() / "terrain" / f"{paths.folder_key(root)}.json"
