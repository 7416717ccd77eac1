"""Find the programs that nlpilot runs of its own accord."""

import os
import shutil
import sys
from collections.abc import Iterable


def find_program(name: str, folders: Iterable[str] | None = None) -> str | None:
    """On PATH, or in `folders`. Never in the current folder, where Windows looks first and anyone's files may lie."""
    file = f"{name}.exe" if sys.platform == "win32" else name
    for folder in filter(os.path.isabs, folders or os.get_exec_path()):
        if found := shutil.which(os.path.join(folder, file)):
            return found
    return None
