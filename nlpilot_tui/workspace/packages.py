"""The system's package manager, and the command that installs something with it."""

import os
import re
import shlex
import shutil
import sys

from nlpilot_tui.core.errors import ToolError
from nlpilot_tui.core.messages import Frozen

# No path, URL or flag, and no trailing hyphen, which tells apt to remove the package.
PACKAGE = re.compile(r"[A-Za-z0-9][\w.+@:=~-]{0,127}(?<!-)", re.ASCII)
LOCAL_FILES = (".deb", ".rpm", ".rb", ".zst", ".nupkg", ".config")


class Manager(Frozen, frozen=True):
    name: str
    install: str  # the package's name follows
    as_root: bool = False
    packages: dict[str, str] = {}  # by program, where the names differ


MANAGERS = (
    Manager("apt", "apt-get install -y", as_root=True, packages={"dig": "dnsutils", "nc": "netcat-openbsd"}),
    Manager(
        "dnf",
        "dnf install -y",
        as_root=True,
        packages={"dig": "bind-utils", "nc": "nmap-ncat", "tshark": "wireshark-cli"},
    ),
    Manager(
        "pacman",
        "pacman -S --needed --noconfirm",
        as_root=True,
        packages={"dig": "bind", "nc": "openbsd-netcat", "tshark": "wireshark-cli"},
    ),
    Manager("brew", "brew install", packages={"dig": "bind", "nc": "netcat", "tshark": "wireshark"}),
    Manager(
        "winget",
        "winget install --accept-source-agreements --accept-package-agreements",
        packages={
            "nmap": "Insecure.Nmap",
            "dig": "ISC.Bind",
            "whois": "Microsoft.Sysinternals.Whois",
            "git": "Git.Git",
            "tshark": "WiresharkFoundation.Wireshark",
        },
    ),
    Manager("choco", "choco install -y", packages={"dig": "bind-toolsonly", "nc": "netcat", "tshark": "wireshark"}),
)
EVERYWHERE = {"rg": "ripgrep", "bwrap": "bubblewrap"}


def package_manager() -> Manager | None:
    return next((manager for manager in MANAGERS if shutil.which(manager.install.split()[0])), None)


def install_argv(package: str) -> list[str] | None:
    """What installs a package, or a program by its own name. None without a known package manager."""
    if not PACKAGE.fullmatch(package) or package.endswith(LOCAL_FILES):
        raise ToolError(f"{package!r} is not a package name. Give one name, with no flags, paths or shell syntax.")
    manager = package_manager()
    if manager is None:
        return None
    sudo = ["sudo"] if manager.as_root and not is_root() else []
    program = "nc" if package == "netcat" else package
    return [*sudo, *manager.install.split(), (EVERYWHERE | manager.packages).get(program, package)]


def install_command(package: str) -> str | None:
    argv = install_argv(package)
    return shlex.join(argv) if argv else None


def how_to_install(program: str) -> str:
    """A sentence about a missing program."""
    command = install_command(program)
    return f"{program} is not installed. Install it with {f'`{command}`' if command else 'your package manager'}."


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0
