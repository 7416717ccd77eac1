"""Line editing, history and completion, on prompt_toolkit."""

import asyncio
import signal
import sys
from collections.abc import AsyncGenerator, Iterable
from typing import TYPE_CHECKING

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from nlpilot_tui.core.text import printable
from nlpilot_tui.session import completion
from nlpilot_tui.session.prompt_history import PromptHistory

if TYPE_CHECKING:
    from nlpilot_tui.session.session import Session

TYPING_PAUSE = 0.25


class LineEditor:
    def __init__(self) -> None:
        self._input = create_input(always_prefer_tty=True)
        self._output = create_output(sys.stdout if sys.stdout.isatty() else sys.stderr)
        self._composer: tuple[PromptSession[str], PromptHistory] | None = None
        self._typed_ahead = ""

    async def message(self, session: "Session", draft: str) -> str | None:
        composer, history = self._composer = self._composer or self._make_composer(session)
        draft, self._typed_ahead = draft + self._typed_ahead, ""
        interrupted = False
        while True:
            try:
                text = await composer.prompt_async([("bold", "❯ ")], default=draft, handle_sigint=False)
            except EOFError:
                return None
            except KeyboardInterrupt:
                if interrupted and not composer.default_buffer.text:
                    return None
                interrupted, draft = True, ""
                print("Ctrl+C again to quit.", file=sys.stderr)
            else:
                history.add(text)
                composer.history = composer.default_buffer.history = InMemoryHistory(history.entries)
                return text

    async def answer(self, label: str, default: str = "", *, secret: bool = False) -> str | None:
        await self._set_typing_aside(keep=not secret)
        asking: PromptSession[str] = PromptSession(input=self._input, output=self._output)
        try:
            return await asking.prompt_async(printable(label), default=default, is_password=secret, handle_sigint=False)
        except EOFError:
            return None
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)  # the same as Ctrl+C at any other moment
            await asyncio.sleep(TYPING_PAUSE)
            return None

    async def _set_typing_aside(self, *, keep: bool) -> None:
        """What was being typed is the next prompt, never the answer to a question that came up meanwhile."""
        with self._input.raw_mode():
            keys = [*get_typeahead(self._input), *self._input.read_keys()]
            while keys and not self._input.closed:
                self._typed_ahead += printable("".join(key.data for key in keys)).replace("\n", " ") if keep else ""
                await asyncio.sleep(TYPING_PAUSE)
                keys = self._input.read_keys()

    def _make_composer(self, session: "Session") -> tuple[PromptSession[str], PromptHistory]:
        history = PromptHistory(session)
        composer: PromptSession[str] = PromptSession(
            input=self._input,
            output=self._output,
            history=InMemoryHistory(history.entries),
            completer=_Completions(session),
            key_bindings=_new_line_keys(),
            enable_open_in_editor=True,
            enable_suspend=True,
            reserve_space_for_menu=5,
        )
        return composer, history


def _new_line_keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("enter", filter=~is_searching)
    def send_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.char_before_cursor == "\\":
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @keys.add("c-g", filter=~is_searching)
    def edit(event: KeyPressEvent) -> None:
        event.current_buffer.open_in_editor()

    return keys


class _Completions(Completer):
    def __init__(self, session: "Session") -> None:
        self._completer = completion.Completer(session)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()  # prompt_toolkit asks the asynchronous method

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed = document.text_before_cursor
        for found in await self._completer.complete(typed):
            yield Completion(found.text, found.start - len(typed), display_meta=printable(found.detail))
