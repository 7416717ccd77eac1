"""Which files hold secrets: well-known names, nlpilot's own files, and what `.nlpilotignore` lists."""

import os
import re
from collections.abc import Callable
from fnmatch import translate
from pathlib import Path

from nlpilot_tui.config import paths

IGNORE_FILE = ".nlpilotignore"
# Secret wherever they are, in any letter case.
NAMES = (
    *("*.env", ".env.*", ".env-*", ".env_*", ".env~", ".envrc", ".dev.vars"),
    *("id_rsa*", "id_dsa", "id_ecdsa*", "id_ed25519*", "*_rsa", "*_ed25519"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *(".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".vault-token", ".s3cfg"),
    *("credentials.json", ".credentials.json", "credentials.toml", "*_credentials.json", "client_secret*.json"),
    *("service-account*.json", "service_account*.json", "kubeconfig", "*.tfstate", "*.tfstate.backup"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml"),
)
# What makes one of the names above a file that is meant to be shared.
PUBLIC = ("*.example", "*.sample", "*.template", "*.dist", "*.pub", "example.env", "sample.env", "cacert.pem")
FOLDERS = (".ssh", ".aws", ".azure", ".gnupg", ".kube", ".password-store")
IN_HOME = (
    *(".npmrc", ".docker/config.json", ".config/gcloud", ".config/gh/hosts.yml", ".codex/auth.json"),
    *(".local/share/keyrings", "Library/Keychains"),
)
# The parts of nlpilot's own folders that the model is meant to read.
SHARED = frozenset({"outputs", "skills", "agents", "commands", "themes", "instructions.md", "AGENTS.md"})


def _matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    """Suffixes and whole names are looked up directly, as this runs for every file of a search."""
    suffixes = tuple(each[1:] for each in patterns if each.rfind("*") == 0)
    names = frozenset(each for each in patterns if "*" not in each)
    rest = re.compile("|".join(translate(each) for each in patterns if each.rfind("*") > 0) or "(?!)").match
    return lambda name: name in names or name.endswith(suffixes) or rest(name)


_secret, _public = _matcher(NAMES + FOLDERS), _matcher(PUBLIC)
_SYSTEM = re.compile(r"/proc/.*/environ|/etc/g?shadow-?|/etc/ssh/ssh_host_\w+_key")


def secret_name(name: str) -> bool:
    name = name.lower()
    return bool(_secret(name)) and not _public(name)


def _is_pattern(line: str) -> bool:
    """Git skips a line that is no pattern, where pathspec would give up on the whole file."""
    from pathspec import GitIgnoreSpec

    try:
        return any(each.include is not None for each in GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


class SecretFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        home = Path(os.path.realpath(Path.home()))
        self.in_home = tuple(home / name for name in (*IN_HOME, *FOLDERS))
        data = paths.data_dir()
        # The cache holds the sessions' text. The last two count by themselves for a project inside the data folder.
        own = (paths.config_dir(), data, paths.npm_dir(), paths.cache_dir(), paths.log_dir())
        real = {Path(os.path.realpath(each)) for each in (*own, data / "sessions", data / "undo")}
        self.own_folders = tuple(folder for folder in real if not root.is_relative_to(folder))
        self._prefix = os.path.join(root, "")
        self._home_prefixes = tuple(os.path.join(each, "") for each in self.in_home)
        self._own_prefixes = tuple(os.path.join(each, "") for each in self.own_folders)
        self._listed: Callable[[str], bool] | None = None
        self._stamp: tuple[int, int] | None = None

    def covers(self, path: Path | str) -> bool:
        """Whether this is a secret file or folder, or a link to one. A relative path starts at the root."""
        given = os.path.join(self.root, path)
        covers = self.matcher()
        return any(covers(each, os.path.isdir(each)) for each in {os.path.normpath(given), os.path.realpath(given)})

    def matcher(self) -> Callable[[str, bool], bool]:
        """A quick `covers(absolute_path, is_folder)` for many paths. It follows no links and never reads the disk."""
        self._refresh()
        return self._matches

    def _matches(self, path: str, is_folder: bool) -> bool:
        *folders, name = path.removeprefix(self._prefix).lower().split(os.sep)
        # A folder called .env is a virtual environment.
        if (name in FOLDERS if is_folder else secret_name(name)) or any(each in FOLDERS for each in folders):
            return True
        inside = path + os.sep
        if inside.startswith(self._home_prefixes) or _SYSTEM.fullmatch(path):
            return True
        for prefix in self._own_prefixes:
            if path.startswith(prefix) and path[len(prefix) :].partition(os.sep)[0] not in SHARED:
                return True
        if self._listed is None or not path.startswith(self._prefix):
            return False
        return self._listed((inside if is_folder else path).removeprefix(self._prefix))

    def _refresh(self) -> None:
        file = self._prefix + IGNORE_FILE
        try:
            status = os.stat(file)
        except OSError:
            self._listed, self._stamp = None, None
            return
        if self._stamp != (status.st_mtime_ns, status.st_size) and os.path.isfile(file):
            from pathspec import GitIgnoreSpec

            lines = Path(file).read_text("utf-8-sig", errors="replace").splitlines()
            self._listed = GitIgnoreSpec.from_lines(filter(_is_pattern, map(str.strip, lines))).match_file
            self._stamp = (status.st_mtime_ns, status.st_size)
