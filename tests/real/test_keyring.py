"""Keys in a real Secret Service, on a session bus of the test's own."""

import os
import shlex
import subprocess

from nlpilot_tui.config.keys import keys_file
from tests.support import real
from tests.support.harness import NLPILOT, model_flags, nlpilot

SECRET = "hush-hush-hush-1234"
SCRIPT = """set -e
printf test | {daemon} --foreground --unlock --components=secrets >/dev/null & daemon=$!
trap 'kill $daemon' EXIT
until dbus-send --session --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.NameHasOwner \
    string:org.freedesktop.secrets | grep -q true; do sleep 0.1; done
{nlpilot} set groq {secret}
{nlpilot} set custom {secret}
{nlpilot} keys
{nlpilot} -p hello {flags}
{nlpilot} unset custom
"""


def test_a_key_lives_in_the_secret_service_and_in_no_file(serve, home, monkeypatch):
    server = serve()
    monkeypatch.delenv("NLPILOT_API_KEY")
    daemon = real.need("gnome-keyring-daemon", "gnome-keyring")
    script = SCRIPT.format(
        daemon=daemon, nlpilot=shlex.join(NLPILOT), secret=SECRET, flags=shlex.join(model_flags(server))
    )
    env = {name: value for name, value in os.environ.items() if name != "PYTHON_KEYRING_BACKEND"}
    argv = [real.need("dbus-run-session", "dbus"), "--", "bash", "-c", script]
    done = subprocess.run(argv, env={**env, "XDG_RUNTIME_DIR": str(home)}, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0 and "in the OS keyring" in done.stdout and "Removed" in done.stdout, done.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert "custom" not in keys_file().read_text()
    assert not [path for path in home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert "cannot be opened" in nlpilot("keys").stdout
