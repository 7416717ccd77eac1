"""Find ripgrep, and walk a folder with it the way the project's ignore files say."""

import functools
import os
import re
import sysconfig
from collections.abc import Callable
from pathlib import Path

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.threads import in_thread_if
from nlpilot_tui.workspace import process
from nlpilot_tui.workspace.capture import CUT_MARK
from nlpilot_tui.workspace.programs import find_program
from nlpilot_tui.workspace.secrets import SecretFiles

WALK = ("--no-config", "--no-messages", "--hidden", "--no-require-git", "--null", "--path-separator=/")
# Never wanted, even in a folder that has no ignore file to say so.
SKIPPED = (".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__", ".venv", ".mypy_cache")
LIST_SECONDS = 10
LIST_BYTES = 32_000_000
QUICK_BYTES = 20_000  # less output than this is not worth a thread
MOST_ALTERNATIVES = 256
MOST_STARS = 6  # in one name of a glob


@functools.cache
def program() -> str:
    """The copy installed with nlpilot, whose folder need not be on PATH; else the user's own."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    ours = [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    found = find_program("rg", ours) or find_program("rg")
    if found is None:
        raise ToolError("ripgrep (rg) is missing. Install it, or reinstall nlpilot.")
    return found


def normal_glob(glob: str, root: Path) -> str:
    """Models also write globs from the top of the disk, and as lists: `*.py,*.ts`."""
    glob = glob.strip().removeprefix(root.as_posix().rstrip("/") + "/")
    if "," in glob and "{" not in glob and not glob.startswith("!"):
        return "{" + ",".join(part.strip() for part in glob.split(",")) + "}"
    return glob


def argv(glob: str = "") -> list[str]:
    """The start of a command line. It narrows by the glob's last part only, so check results with `matcher`."""
    words = [program(), *WALK, *(f"--glob=!{name}" for name in SKIPPED)]
    if glob.startswith("!"):
        return [*words, f"--glob={glob}"]
    # As a file type, because a --glob would bring ignored files back.
    last = glob.rpartition("/")[2]
    if last and ":" not in last and last.count("{") >= last.count("}"):
        words += [f"--type-add=wanted:{last}", "--type=wanted"]
    return words


def matcher(glob: str) -> Callable[[str], bool]:
    """Tests relative names against a gitignore-style glob, with {a,b} alternatives."""
    if not glob or glob.startswith("!") or ("/" not in glob and ":" not in glob):
        return lambda _: True
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(map(_with_few_stars, _alternatives(glob.removeprefix("./")))).match_file
    except (ValueError, re.error) as error:
        raise ToolError(f"{glob!r} is not a valid glob.") from error


async def list_files(folder: Path, secrets: SecretFiles, glob: str = "") -> tuple[list[str], bool]:
    """The sorted relative names of the files below a folder, and whether that is all of them."""
    found = await process.run([*argv(glob), "--files"], cwd=folder, timeout=LIST_SECONDS, limit=LIST_BYTES)
    if found.code == 2 and found.stderr and not found.stdout:
        raise ToolError(found.errors.strip())
    is_secret, prefix = secrets.matcher(), os.path.join(folder, "")

    def visible() -> list[str]:
        names = whole_part(found).decode(errors="replace").split("\0")[:-1]
        return sorted(name for name in names if not is_secret(prefix + name.replace("/", os.sep), False))

    names = await in_thread_if(len(found.stdout) > QUICK_BYTES, visible)
    return names, not found.cut and not found.timed_out


def whole_part(found: process.Finished) -> bytes:
    """The output up to where its middle was cut."""
    return found.stdout.partition(CUT_MARK)[0] if found.cut else found.stdout


def _with_few_stars(glob: str) -> str:
    """pathspec makes a regex, which tries every way to share a name out among its stars."""
    names = [name if name == "**" else re.sub(r"\*+", "*", name) for name in glob.split("/")]
    if any(name.count("*") > MOST_STARS for name in names):
        raise ToolError(f"A glob can have at most {MOST_STARS} stars between two slashes. Simplify it.")
    return "/".join(names)


def _alternatives(glob: str) -> list[str]:
    globs = [glob]
    while braces := re.search(r"\{([^{}]*)\}", globs[0]):
        globs = list(dict.fromkeys(each.replace(braces[0], word, 1) for each in globs for word in braces[1].split(",")))
        if len(globs) > MOST_ALTERNATIVES:
            raise ValueError(glob)
    return globs
