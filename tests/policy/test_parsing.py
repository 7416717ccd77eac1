"""The parser finds the words that were written, or says that the text is not plain."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlpilot_tui.core.modes import Tier
from nlpilot_tui.policy.shell import syntax
from nlpilot_tui.policy.shell.syntax import Command, parse

QUOTINGS = [
    shlex.quote,
    lambda word: '"' + "".join("\\" * (each in '$`"\\') + each for each in word) + '"',
    lambda word: "".join(shlex.quote(each) if each == "\n" else f"\\{each}" for each in word) or "''",
    lambda word: "".join(map(shlex.quote, word)) or '""',
]
words = st.tuples(st.text("ab.- \n'\"\\$`;&|<>(){},#*~=é", max_size=4), st.sampled_from(QUOTINGS))
commands = st.tuples(
    st.sampled_from(["ls", "rm", "\\rm", "'cat'"]),
    st.lists(words, max_size=3),
    st.sampled_from([" ", "\t", " \\\n "]),
    st.sampled_from(["; ", "\n", " && ", " || ", " | ", " & ", " # note\n", " 2>&1\n", " &&\n"]),
)
FRAGMENTS = [
    *"\n\\;&|\"'#$(){}<>`[]=! a2",
    "$(",
    "${",
    "<<E\n",
    "<<'E'\n",
    "\nE\n",
    "\\\n",
    "if ",
    "\r",
    "\0",
    "\udc80",
]


@settings(max_examples=300)
@given(st.lists(commands, min_size=1, max_size=3))
def test_a_plain_script_has_exactly_the_words_that_were_written(script):
    text = "".join(gap.join([name, *(quote(word) for word, quote in rest)]) + end for name, rest, gap, end in script)
    parsed = parse(text + "pwd")
    found = [[word.text for word in item.words] for item in parsed.items if isinstance(item, Command)]
    written = [[name.strip("\\'"), *(word for word, _ in rest)] for name, rest, _, _ in script]
    if parsed.plain:
        assert found == [*written, ["pwd"]]
    else:
        assert {each[0] for each in written} <= {each[0] for each in found if each}


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_nothing_before_a_command_hides_it(noise):
    parsed = parse(f"ls {noise} \n\nrm a")
    assert not parsed.plain or [word.text for word in parsed.items[-1].words] == ["rm", "a"]


@pytest.mark.parametrize("start", ["rm -r *", "rm -r", "git push -f", "chmod +s", "tar x", "bash -c"])
async def test_a_long_run_of_one_character_is_judged(verdict, start):
    assert (await verdict(start + start[-1] * 5000 + "!")).tier


async def test_text_that_would_take_minutes_to_parse_is_refused(verdict, monkeypatch):
    monkeypatch.setattr(syntax, "PARSING_SECONDS", 0.01)
    assert (await verdict(")" * 100_000)).tier is Tier.BLOCKED


@pytest.mark.parametrize("padding", range(3))
def test_a_long_word_of_wide_characters_is_read_whole(padding):
    word = "a" * padding + "漢" * 3000
    script = parse(f"echo {word}")
    assert script.plain and [each.text for each in script.items[0].words] == ["echo", word]
