import json

import pytest

from tests.support.model_server import Call, Reply

FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}
EDIT = Call("edit", {"path": "a", "old_string": "one", "new_string": "two"})


async def test_unsaved_text_is_read_edited_and_brought_back_by_undo(connect, project):
    (path := project / "a").write_text("one\n")
    editor = await connect(
        Reply(calls=[Call("view", {"path": "a"}), EDIT]), Reply("Done."), can=FILES, mode="autopilot"
    )
    editor.buffers[path] = "one\nunsaved\n"
    await editor.prompt("Edit @a")
    assert "unsaved" in json.dumps(editor.server.requests[0].history)
    assert "unsaved" in editor.server.requests[-1].results[0]
    assert editor.buffers[path] == path.read_text() == "two\nunsaved\n"
    await editor.prompt("/undo")
    assert path.read_text() == "one\nunsaved\n"


@pytest.mark.parametrize(
    ("saved", "unsaved", "after"),
    [
        (b"\xef\xbb\xbfone\r\nb\n", None, b"\xef\xbb\xbftwo\r\nb\n"),
        (b"\xef\xbb\xbfone\r\n", "one\nb\n", b"\xef\xbb\xbftwo\r\nb\r\n"),
        (b"one caf\xe9\n", "one café\n", b"two caf\xe9\n"),
    ],
)
async def test_an_edit_keeps_the_bytes_that_editors_hide(connect, project, saved, unsaved, after):
    (path := project / "a").write_bytes(saved)
    editor = await connect(Reply(calls=[EDIT]), Reply("Done."), can=FILES, mode="autopilot")
    editor.buffers |= {path: unsaved} if unsaved else {}
    await editor.prompt("Edit")
    assert path.read_bytes() == after and "\r" not in editor.buffers.get(path, "")


async def test_typing_during_an_approval_is_not_overwritten(connect, project):
    def type_then_allow(_):
        editor.buffers[path] = "one, and more\n"
        return "once"

    (path := project / "a").write_text("one\n")
    editor = await connect(Reply(calls=[EDIT]), Reply("Done."), can=FILES, answers=[type_then_allow])
    await editor.prompt("Edit")
    assert (editor.buffers[path], path.read_text()) == ("one, and more\n", "one\n")
    assert "changed while" in editor.server.requests[-1].results[0]
