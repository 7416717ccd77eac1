"""Shapes that other agents' files really have, added to the small fixtures."""

import json
import tracemalloc

import pytest

from nlpilot_tui.core.messages import AssistantMessage, UserMessage
from nlpilot_tui.core.records import Compacted
from nlpilot_tui.store.foreign.npm import NpmReader
from nlpilot_tui.store.foreign.sources import import_file, list_foreign, read_foreign
from tests.support.mcp_server import PNG
from tests.support.saved import FOREIGN, place_foreign


@pytest.fixture
def added(project):
    """The records that these events add to a fixture's."""

    def read(name, *events):
        path = place_foreign(name, project)
        before = read_foreign(FOREIGN[name][0])
        with path.open("a") as file:
            file.writelines(json.dumps(event) + "\n" for event in events)
        after = read_foreign(FOREIGN[name][0])
        assert after.skipped == before.skipped and after.records[: len(before.records)] == before.records
        return after.records[len(before.records) :]

    return read


def copilot(kind, **data):
    return {"type": kind, "data": data}


def claude(uuid, parent, content, **more):
    return {"type": "user", "uuid": uuid, "parentUuid": parent, "message": {"content": content}, **more}


def codex_message(role, *content):
    return {"type": "message", "role": role, "content": [{"text": c} if isinstance(c, str) else c for c in content]}


def test_copilots_images_are_found_by_their_asset(added):
    files = [{"type": "file", "assetId": "a"}, {"type": "file", "path": "a.py"}, {"type": "blob", "data": PNG}]
    prompt, _, result = added(
        "copilot.jsonl",
        copilot("session.binary_asset", assetId="a", data=PNG),
        copilot("user.message", content="Look", attachments=files),
        copilot("user.message", content="A skill's text", source="skill-pdf"),
        copilot("user.message", content="Go on", isAutopilotContinuation=True),
        copilot("assistant.message", toolRequests=[{"toolCallId": "v", "name": "view"}]),
        copilot("tool.execution_complete", toolCallId="v", result={"binaryResultsForLlm": [{"assetId": "a"}]}),
    )
    assert [each.base64 for each in (*prompt.images, *result.images)] == [PNG] * 3


def test_what_was_said_while_copilot_compacted_is_kept(added):
    *_, compacted = added(
        "copilot.jsonl",
        copilot("session.compaction_start"),
        copilot("model.turn_started"),
        copilot("user.message", content="Meanwhile"),
        copilot("assistant.message", content="Noted."),
        copilot("session.compaction_complete", summaryContent="So far."),
    )
    assert compacted == Compacted("So far.", "", 2)


def test_codexs_compaction_keeps_the_users_words_and_is_no_answer(added):
    history = [codex_message("developer", "Rules"), codex_message("user", "The task"), codex_message("user", "So far.")]
    assert added(
        "codex.jsonl",
        {"type": "response_item", "payload": codex_message("assistant", "So"), "metadata": {"compaction_output": True}},
        {"type": "compacted", "payload": {"message": "So far.", "replacement_history": history}},
        {"type": "compacted", "payload": {"message": "", "replacement_history": [{"type": "compaction"}]}},
    ) == [Compacted("So far.", "The user said: The task", 0)]


def test_an_image_that_a_vendor_would_refuse_costs_only_itself(added):
    urls = [f"data:image/png;base64,{each}" for each in (PNG, PNG[:40], "a")] + ["https://example.test/a.png"]
    message = codex_message("user", "Look", *({"image_url": url} for url in urls))
    (prompt,) = added("codex.jsonl", {"type": "response_item", "payload": message})
    assert (prompt.text, [each.base64 for each in prompt.images]) == ("Look", [PNG])


def test_a_codex_subagent_is_not_offered_as_a_session(project):
    path = place_foreign("codex.jsonl", project)
    meta = {"type": "session_meta", "payload": {"cwd": str(project), "source": {"subagent": {"thread_spawn": {}}}}}
    path.with_name("rollout-child.jsonl").write_text(f"{json.dumps(meta)}\n{path.read_text()}")
    assert [each.path for each in list_foreign(project)] == [path]


def test_a_file_is_not_held_whole(project):
    with (path := place_foreign("codex.jsonl", project)).open("a") as file:
        file.write((json.dumps({"type": "world_state", "payload": "x" * 100_000}) + "\n") * 100)
    tracemalloc.start()
    import_file(path, project, str)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000  # of 10 MB


def test_claudes_commands_and_mentioned_files_are_part_of_the_prompt(added):
    def mention(uuid, parent, **file):
        attachment = {"type": "file", "filename": "a", "content": {"file": file}}
        return {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment}

    typed = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>12</command-args>"
    prompt, reply = added(
        "claude.jsonl",
        claude("a", "10", typed),
        claude("b", "a", "Mend issue 12", isMeta=True),
        mention("c", "b", content="plum = 1"),
        mention("d", "c", base64=PNG),
        {"type": "assistant", "uuid": "e", "parentUuid": "d", "message": {"content": "Mended."}},
        claude("1", "0", "Count the teapots"),  # written again, which is no rewind
    )
    assert isinstance(prompt, UserMessage) and isinstance(reply, AssistantMessage) and len(prompt.images) == 1
    assert [prompt.text, *(each.text for each in prompt.attachments)] == ["/fix 12", "Mend issue 12", "plum = 1"]


@pytest.mark.parametrize("created", ["1e30", "NaN", "-1e18"])
def test_a_time_that_is_no_date_is_left_out(tmp_path, created):
    file = tmp_path / "odd.json"
    file.write_text(f'{{"createdAt": {created}, "messages": [{{"role": "user", "content": "Hello"}}]}}')
    reader = NpmReader(file).read()
    assert (reader.summary.title, reader.summary.created, reader.records[0].time) == ("Hello", 0, 0)
