"""A text's lines by number, at four bytes each. A list of short lines takes thirty times the size of their text."""

import itertools
from array import array
from collections.abc import Iterator

from nlpilot_tui.core.text import line_blocks


def each_line(text: str) -> Iterator[str]:
    return itertools.chain.from_iterable(block.removesuffix("\n").split("\n") for block in line_blocks(text))


class Lines:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = array("I", itertools.accumulate((len(line) + 1 for line in each_line(text)), initial=0))

    def __getitem__(self, number: int) -> str:
        return self._text[self._starts[number] : self._starts[number + 1] - 1]
