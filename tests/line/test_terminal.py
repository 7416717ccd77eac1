import json
import os
import sys

import pytest

from tests.support.harness import model_flags
from tests.support.model_server import Call, Reply
from tests.support.terminal import Terminal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
CREATE = Call("create", {"path": "a.txt", "content": "hello\n"})


def test_a_chat_with_markdown_an_approval_a_cancel_and_history(serve, project):
    server = serve(
        Reply("Thinking it over. " * 8, [CREATE], rate=20),
        Reply("# Result\n\nIt is **done**."),
        Reply("on and\n\n" * 500, rate=20),
    )
    with Terminal("--classic", *model_flags(server)) as terminal:
        terminal.wait_for("❯")
        terminal.send("write\\\rit\r")
        terminal.wait_for(lambda: server.requests)
        terminal.send("y\r")  # typed before the question, so it is no answer
        terminal.wait_for("[y]es")
        assert "hello" in terminal.text and not (project / "a.txt").exists()
        terminal.send("y\r")
        terminal.wait_for("It is done.")
        terminal.wait_for("❯ y")
        terminal.send("\x15\x1b[A")
        terminal.wait_for(lambda: terminal.text.rstrip().endswith("it"))
        terminal.send("\r")
        terminal.wait_for("on and")
        terminal.send("\x03")
        terminal.wait_for(lambda: "Cancelled." in terminal.text and terminal.text.rstrip().endswith("❯"))
        terminal.send("\x04")
        assert terminal.wait_for_exit() == 0
        assert "nlpilot --resume" in terminal.text
    assert (project / "a.txt").read_text() == "hello\n"
    assert json.dumps(server.requests[-1].history).count("write\\nit") == 2


def test_with_piped_input_approvals_come_from_the_terminal(serve, project):
    server = serve(Reply(calls=[CREATE]), Reply("Done."))
    reading, writing = os.pipe()
    os.write(writing, b"y\npiped text")
    os.close(writing)
    with Terminal("write", *model_flags(server), stdin=reading) as terminal:
        terminal.wait_for("[y]es")
        terminal.send("r\r")
        terminal.wait_for("Reason:")
        terminal.send("wrong name\r")
        assert terminal.wait_for_exit() == 0
    os.close(reading)
    assert "piped text" in json.dumps(server.requests[0].history) and "wrong name" in server.requests[1].results[0]
    assert not (project / "a.txt").exists()
