"""The structured API: send prompts, follow their turns, and answer the agent's requests."""

import asyncio
import itertools
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self, Unpack

from nlpilot_tui.client.launch import Command, Folder, StartOptions
from nlpilot_tui.client.process import AgentError
from nlpilot_tui.client.raw import PermissionRequest, RawClient
from nlpilot_tui.client.snapshot import Json, Option, Request, Result, Snapshot
from nlpilot_tui.client.turn import Progress, Turn

Scope = Literal["once", "always"]


class AgentClient:
    """Make one with `start` or, to have raw handlers in place first, from a `RawClient` that you start yourself."""

    def __init__(self, raw: RawClient) -> None:
        self.raw = raw
        self._turn_ids, self._request_ids = itertools.count(1), itertools.count(1)
        self._waiting: deque[Progress] = deque()
        self._running: Progress | None = None
        self._worker: asyncio.Task[None] | None = None
        self._open: dict[str, tuple[Request, PermissionRequest]] = {}
        self._closed_requests: set[str] = set()
        self._closing = False
        raw.on("session_update", self._on_update)
        raw.on("request_permission", self._on_request)

    @classmethod
    async def start(cls, command: Command = None, cwd: Folder = ".", **options: Unpack[StartOptions]) -> Self:
        """Start an agent, by default nlpilot, and open a session in `cwd`. Raises `AgentError`."""
        client = cls(RawClient(command, cwd, **options))
        await client.raw.start()
        return client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def session_id(self) -> str:
        return self.raw.session_id

    def send(self, prompt: str | Sequence[Json], *, metadata: Any = None) -> Turn:
        """Queue a prompt, as text or as ACP content blocks, and return at once."""
        given = prompt if isinstance(prompt, str) else tuple(prompt)
        progress = Progress(Snapshot(f"turn-{next(self._turn_ids)}", given, metadata))
        self._waiting.append(progress)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return Turn(progress, lambda: self._cancel(progress))

    def open_requests(self) -> list[Request]:
        return [request for request, native in self._open.values() if not native.answered.done()]

    async def approve_request(self, request_id: str, scope: Scope = "once", *, option_id: str | None = None) -> bool:
        """Where the agent offers no "always", this approves once. False if the request has closed meanwhile."""
        return self._answer(request_id, _kinds("allow", scope), option_id, required=True)

    async def deny_request(self, request_id: str, scope: Scope = "once") -> bool:
        return self._answer(request_id, _kinds("reject", scope))

    async def cancel_request(self, request_id: str) -> bool:
        """Close a request without choosing any of its options."""
        return self._answer(request_id, ())

    async def close(self) -> None:
        """Cancel the turns that are left, and end the agent and all that it started."""
        self._closing = True
        for progress in list(self._waiting):
            self._cancel(progress)
        await self.raw.close()
        if self._worker:
            await asyncio.shield(self._worker)

    async def _work(self) -> None:
        while self._waiting:
            progress = self._running = self._waiting.popleft()
            progress.start()
            result = await self._run(progress.snapshot.input)
            self._running = None
            progress.finish(result)

    async def _run(self, prompt: str | Sequence[Json]) -> Result:
        healthy = not self.raw.failure
        try:
            response = await self.raw.prompt(prompt)
        except (AgentError, TypeError, ValueError) as error:  # the last two: blocks that are not JSON
            if self._closing and healthy:
                return Result("cancelled")
            return Result("error", str(error) or "The agent failed.")
        if isinstance(reason := response.get("stopReason"), str):
            return Result(reason, response=response)
        return Result("error", "The agent ended the turn without a stop reason.", response)

    def _cancel(self, progress: Progress) -> None:
        if progress is self._running:
            self.raw.cancel()
        elif progress in self._waiting:
            self._waiting.remove(progress)
            progress.finish(Result("cancelled"))

    def _on_update(self, params: Json) -> None:
        if self._running and params.get("sessionId") == self.session_id:
            self._running.take(params["update"])

    def _on_request(self, native: PermissionRequest) -> None:
        progress = self._running
        if progress is None:  # no turn would show it, so nobody would answer
            native.respond(None)
            return
        options = tuple(
            Option(each["optionId"], each.get("name", ""), each.get("kind", "")) for each in native.params["options"]
        )
        tool_use = progress.tool_use(native.params["toolCall"])
        request = Request(
            f"request-{next(self._request_ids)}", progress.snapshot.id, tool_use, options, datetime.now(UTC)
        )
        self._open[request.id] = request, native
        native.answered.add_done_callback(lambda _: self._close_request(request.id, progress))
        progress.open_request(request)

    def _close_request(self, request_id: str, progress: Progress) -> None:
        if request_id in self._open:
            request, native = self._open.pop(request_id)
            self._closed_requests.add(request_id)
            answered = not native.answered.cancelled() and native.answered.result() is not None
            progress.close_request(request, answered=answered)

    def _answer(
        self, request_id: str, kinds: Sequence[str], chosen: str | None = None, *, required: bool = False
    ) -> bool:
        if request_id not in self._open and request_id not in self._closed_requests:
            raise AgentError(f"There is no request {request_id!r}. open_requests() lists them.")
        if request_id not in self._open or self._open[request_id][1].answered.done():
            return False
        request, native = self._open[request_id]
        by_kind = (each.id for kind in kinds for each in request.options if each.kind == kind)
        option = next(by_kind, None) if chosen is None else chosen
        if required and option not in [each.id for each in request.options]:
            offered = ", ".join(f"{each.id} ({each.kind})" for each in request.options)
            raise AgentError(f"The request has no such option. Pass one of these as option_id: {offered}.")
        native.respond(option)
        if self._running:
            self._close_request(request_id, self._running)
        return True


def _kinds(verb: str, scope: Scope) -> tuple[str, ...]:
    """The kinds of option to look for, the best first. An answer is never wider than was asked for."""
    if scope not in ("once", "always"):
        raise ValueError(f"scope is 'once' or 'always', not {scope!r}.")
    return f"{verb}_{scope}", f"{verb}_once"
