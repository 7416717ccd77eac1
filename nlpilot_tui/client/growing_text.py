"""Text that grows, of which any number of earlier states can be kept for the price of one."""

from dataclasses import dataclass, field


class _Pieces:
    def __init__(self, text: str = "") -> None:
        self._pieces = [text]

    def add(self, text: str) -> None:
        self._pieces.append(text)

    def whole(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]


@dataclass(frozen=True, slots=True, repr=False)
class Prefix:
    """The text as it once stood. Only the newest may be added to."""

    _shared: _Pieces = field(default_factory=_Pieces)
    length: int = 0

    def read(self, start: int = 0) -> str:
        return self._shared.whole()[start : self.length]

    def plus(self, text: str) -> "Prefix":
        self._shared.add(text)
        return Prefix(self._shared, self.length + len(text))

    def cut(self, length: int) -> "Prefix":
        return self if length >= self.length else Prefix(_Pieces(self.read()[:length]), length)

    def __repr__(self) -> str:
        return repr(self.read())
