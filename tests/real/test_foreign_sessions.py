"""Sessions that the real Copilot CLI, Claude Code and Codex write are imported and continued."""

import base64
import subprocess

import pytest

from nlpilot_tui.client.sessions import list_session_summaries, read_session_record
from tests.support import peers
from tests.support.harness import PROTOCOLS, model_flags, nlpilot
from tests.support.mcp_server import PNG
from tests.support.model_server import Call, Reply
from tests.support.real import node_path, rerun_isolated
from tests.support.trees import plant

COMMAND = "echo marma''lade"
SHELL_CALLS = {
    "claude": ("Bash", {"command": COMMAND}),
    "codex": ("exec_command", {"cmd": COMMAND}),
    "copilot": ("bash", {"command": COMMAND, "description": "Say it"}),
}
CONTINUE = ["Thank you", "--continue"]
GO_ON = {"claude": CONTINUE, "codex": ["resume", "--last", "Thank you"], "copilot": CONTINUE}

SHOW_AND_COMPACT = {
    "claude": [["/look @dot.png"], ["/compact", "--continue"], CONTINUE],
    "codex": [["Look", "-i", "dot.png"], ["-c", "model_auto_compact_token_limit=1", *GO_ON["codex"]]],
    "copilot": [["Look", "--attachment", "dot.png"], ["/compact", "--continue"], CONTINUE],
}


def run_peer(name, server, home, project, runs):
    subprocess.run(["git", "init", "-q"], check=True)
    peer = peers.launch(name, server.url, project)
    env = peer.set_up(home)
    if name == "codex":
        peer.one_shot.insert(1, "--config=web_search='disabled'")  # the scripted server hosts no tools
    for arguments in runs:
        subprocess.run([*peer.one_shot, *arguments], env=env, stdin=subprocess.DEVNULL, check=True, timeout=120)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", SHOW_AND_COMPACT)
def test_a_real_image_and_compaction_are_read(request, serve, home, project, name):
    peers.install(name), node_path()
    if rerun_isolated(request):
        return
    plant(project, {"dot.png": base64.b64decode(PNG), ".claude/commands/look.md": "Look at $ARGUMENTS"})
    run_peer(name, serve(lambda _: Reply("A dot.")), home, project, SHOW_AND_COMPACT[name])
    (summary,) = list_session_summaries(project, name)
    record = read_session_record(summary.id)
    assert [each.role for each in record.transcript] == ["user", "assistant", "system", "user", "assistant"]
    assert record.transcript[0].content[-1].type == "image" and record.transcript[1].text == "A dot."
    assert record.skipped == 0


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", SHELL_CALLS)
def test_a_real_session_is_imported_and_continued(request, serve, home, project, name):
    peers.install(name), node_path()
    if rerun_isolated(request):
        return

    def model(asked):
        if asked.tools and not asked.results:
            return Reply("Looking.", [Call(*SHELL_CALLS[name])], thinking="A shell can say it.")
        return Reply("It is said.")

    (project / "AGENTS.md").write_text("Be brief.")
    run_peer(name, serve(model), home, project, [["Say the word"], GO_ON[name]])

    (summary,) = list_session_summaries(project, name)
    record, original = read_session_record(summary.id), summary.path.read_bytes()
    assert [each.role for each in record.transcript] == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert [each.text for each in record.transcript if each.role == "user"] == ["Say the word", "Thank you"]
    assert [block.type for block in record.transcript[1].content] == ["thinking", "text", "tool_use"]
    assert record.skipped == 0

    assert f"Imported {name}:{summary.id}" in nlpilot("sessions", "import").stdout
    for protocol in PROTOCOLS:
        server = serve(Reply("It was marmalade."))
        done = nlpilot(*model_flags(server, protocol), "-c", "-s", "-p", "Which word?")
        assert (done.returncode, done.stdout.strip()) == (0, "It was marmalade."), done.stderr
        assert "marmalade" in server.requests[0].results[0] and not server.requests[0].rejected
    assert summary.path.read_bytes() == original
