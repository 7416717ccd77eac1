import difflib

from hypothesis import given
from hypothesis import strategies as st

from nlpilot_tui.workspace.diff import hunks, unified, without_hunks

files = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"c\n", b"\xe9\n", b"d"]), max_size=40).map(b"".join)


@given(files, files)
def test_rejecting_every_hunk_or_none_gives_one_side(before, after):
    assert without_hunks(before, after, range(len(hunks(before, after)))) == before
    assert without_hunks(before, after, ()) == after


def test_a_large_file_has_the_usual_hunks_and_any_can_be_rejected():
    old = [f"line {n}\n" for n in range(3000)]
    new = [f"changed {n}\nadded\n" if n % 100 == 50 else line for n, line in enumerate(old)]
    before, after = "".join(old).encode(), "".join(new).encode()
    assert unified(before, after, "f") == "".join(
        difflib.unified_diff(old, "".join(new).splitlines(True), "a/f", "b/f")
    )
    assert without_hunks(before, after, {1}) == after.replace(b"changed 150\nadded", b"line 150")


def test_a_new_file_without_a_final_newline():
    assert unified(None, b"a", "f") == "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\n"
