"""The raw layer: one agent and one session, in the protocol's own messages."""

import asyncio
import contextlib
import functools
import inspect
import logging
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, Unpack, overload

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from nlpilot_tui import __version__
from nlpilot_tui.client.launch import Command, Folder, StartOptions, takes_model_flag, with_defaults, words_of
from nlpilot_tui.client.process import AgentError, AgentProcess
from nlpilot_tui.core.messages import Json

logger = logging.getLogger(__name__)
EVENTS = ("ready", "session_update", "request_permission", "stderr", "error", "exit")
BANNER_SECONDS = 5
CANCEL_SECONDS = 10
Remove = Callable[[], None]


@dataclass(frozen=True)
class PermissionRequest:
    """The agent waits until `respond` is called."""

    params: Json  # `sessionId`, `toolCall` and `options`, as the agent sent them
    answered: asyncio.Future[str | None] = field(repr=False)

    def respond(self, option_id: str | None) -> None:
        """With the id of one of its options or, to cancel it, with None. Only the first answer counts."""
        if not self.answered.done():
            self.answered.set_result(option_id)


class RawClient:
    """Add handlers with `on`, then `await start()` or use `async with`."""

    def __init__(self, command: Command = None, cwd: Folder = ".", **options: Unpack[StartOptions]) -> None:
        self._options = options = with_defaults(options)
        self.command = words_of(command)
        self.cwd = Path(cwd).expanduser().absolute()
        self.session_id = options["resume"] or ""
        self.agent: Json = {}  # the answer to `initialize`
        self.session: Json = {}  # the answer to `session/new` or `session/load`
        self.failure: AgentError | None = None  # why the agent is gone
        self._idle_timeout = options["idle_timeout"]
        self._handlers: defaultdict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._tasks: set[asyncio.Future[Any]] = set()
        self._permissions: list[PermissionRequest] = []
        self._deadlines: dict[str, asyncio.TimerHandle] = {}
        self._prompts = 0
        self._process: AgentProcess | None = None
        self._ending: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @overload
    def on(self, event: Literal["ready", "session_update"], handler: Callable[[Json], object]) -> Remove: ...
    @overload
    def on(self, event: Literal["request_permission"], handler: Callable[[PermissionRequest], object]) -> Remove: ...
    @overload
    def on(self, event: Literal["stderr"], handler: Callable[[str], object]) -> Remove: ...
    @overload
    def on(self, event: Literal["error"], handler: Callable[[AgentError], object]) -> Remove: ...
    @overload
    def on(self, event: Literal["exit"], handler: Callable[[int | None], object]) -> Remove: ...
    def on(self, event: str, handler: Callable[[Any], object]) -> Remove:
        """Call a function, which may be async, on each such event. Returns a function that stops that."""
        if event not in EVENTS:
            raise ValueError(f"There is no event {event!r}. Use {', '.join(EVENTS)}.")
        self._handlers[event].append(handler)
        return lambda: self._handlers[event].remove(handler)

    async def start(self) -> Self:
        """Start the agent and open a session. Raises `AgentError`, and then leaves no process."""
        if self._process or self.failure:
            raise AgentError("This client has been started before. Make a new one.")
        model, mode, patience = self._options["model"], self._options["mode"], self._options["start_timeout"]
        flags = ["--model", model] if model and takes_model_flag(self.command) else []
        env = {**os.environ, **(self._options["env"] or {})}
        on_stderr = functools.partial(self._emit, "stderr")
        self._process = AgentProcess([*self.command, *flags], self.cwd, env, on_stderr, self._junk, self._fail)
        self._connection = Connection(self._handle, self._process.lines)
        self._spawn(self._watch(self._process))
        self._set_deadline("start", patience, f"The agent did not start a session in {patience:g} s.")
        try:
            await self._open_session()
            if model and not flags:
                await self.set_model(model)
            if mode:
                await self.set_mode(mode)
        except BaseException:
            await self.close()
            raise
        self._clear_deadline("start")
        self._emit("ready", self.session)
        return self

    async def request(self, method: str, params: Json) -> Json:
        """Send any request. Raises `AgentError`."""
        if self.failure or not self._process:
            raise self.failure or AgentError("The agent has not been started. Call start() first.")
        try:
            result = await self._connection.send_request(method, params)
        except RequestError as error:
            raise AgentError(f"{error} {error.data}" if error.data else str(error), error.code) from None
        except ConnectionError:
            self._fail("The connection to the agent broke.")
            await self.close()
            raise self.failure or AgentError("The agent is gone.") from None
        return result if isinstance(result, dict) else {}

    async def prompt(self, prompt: str | Sequence[Json]) -> Json:
        """Run a turn on text or content blocks, and return the agent's response with its `stopReason`."""
        blocks = [{"type": "text", "text": prompt}] if isinstance(prompt, str) else list(prompt)
        if not all(isinstance(each, dict) for each in blocks):
            raise TypeError("A prompt is text, or a list of content blocks.")
        self._prompts += 1
        self._watch_silence(asyncio.get_running_loop().time())
        try:
            return await self.request("session/prompt", {"sessionId": self.session_id, "prompt": blocks})
        finally:
            self._prompts -= 1
            if not self._prompts:
                self._clear_deadline("silence")
                self._clear_deadline("cancel")
                self._withdraw_permissions()

    def cancel(self) -> None:
        """Ask the agent to stop its turn. One that does not is ended."""
        if self._process and self._prompts and not self.failure:
            params = {"sessionId": self.session_id}
            self._process.lines.post({"jsonrpc": "2.0", "method": "session/cancel", "params": params})
            self._withdraw_permissions()
            if "cancel" not in self._deadlines:
                self._set_deadline(
                    "cancel", CANCEL_SECONDS, f"The agent did not stop within {CANCEL_SECONDS} s of a cancel."
                )

    async def set_mode(self, mode: str) -> None:
        await self.request("session/set_mode", {"sessionId": self.session_id, "modeId": mode})

    async def set_model(self, model: str) -> None:
        options = [each for each in self.session.get("configOptions") or () if isinstance(each, dict)]
        if option := next((each for each in options if each.get("category") == "model"), None):
            change = {"sessionId": self.session_id, "configId": option.get("id"), "value": model}
            await self.request("session/set_config_option", change)
        elif self.session.get("models"):  # as agents did before there were options
            await self.request("session/set_model", {"sessionId": self.session_id, "modelId": model})
        else:
            raise AgentError("This agent offers no choice of model. Name one with its own flag, in `command`.")

    async def close(self) -> None:
        """End the agent and all that it started."""
        if not self.failure:
            self.cancel()
            self._end(AgentError("The client was closed."), politely=True)
        if self._ending:
            await asyncio.shield(self._ending)

    async def _open_session(self) -> None:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientInfo": {"name": "nlpilot_tui.client", "version": __version__},
            "clientCapabilities": {"session": {"notices": {}}},
        }
        self.agent = await self.request("initialize", hello)
        self._clear_deadline("initialize")
        if (version := self.agent.get("protocolVersion")) != PROTOCOL_VERSION:
            raise AgentError(f"The agent speaks version {version} of ACP, and this client {PROTOCOL_VERSION}.")
        params = {"cwd": str(self.cwd), "mcpServers": list(self._options["mcp_servers"])}
        if self.session_id:
            self.session = await self.request("session/load", {**params, "sessionId": self.session_id})
        else:
            self.session = await self.request("session/new", params)
            self.session_id = self.session.get("sessionId") or ""
        if not self.session_id:
            raise AgentError("The agent answered session/new without a session id.")

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        match method, params:
            case "session/update", {"update": dict()}:
                self._emit("session_update", params)
            case "session/request_permission", {"toolCall": dict(), "options": list()}:
                option = await self._ask(params)
                outcome = {"outcome": "cancelled"} if option is None else {"outcome": "selected", "optionId": option}
                return {"outcome": outcome}
            case _ if not is_notification:
                known = method == "session/request_permission"
                raise RequestError.invalid_params() if known else RequestError.method_not_found(method)
        return None

    async def _ask(self, params: Json) -> str | None:
        if not self._handlers["request_permission"] or "cancel" in self._deadlines:
            return None
        loop = asyncio.get_running_loop()
        request = PermissionRequest(params, loop.create_future())
        self._permissions.append(request)
        try:
            self._emit("request_permission", request)
            return await request.answered
        finally:
            self._permissions.remove(request)
            self._watch_silence(loop.time())

    def _withdraw_permissions(self) -> None:
        for request in self._permissions:
            request.respond(None)

    def _emit(self, event: str, value: object) -> None:
        async def finish(work: Awaitable[object]) -> None:
            with _contained(event, value):
                await work

        for handler in tuple(self._handlers[event]):
            with _contained(event, value):
                if inspect.isawaitable(result := handler(value)):
                    self._spawn(finish(result))

    def _spawn(self, work: Awaitable[object]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    # Noticing that the agent has died, hung or printed junk

    async def _watch(self, process: AgentProcess) -> None:
        problem = await process.departure()
        await asyncio.sleep(0.01)  # so that its last messages are handled first
        self._fail(problem)

    def _junk(self, junk: str) -> None:
        problem = f"The agent printed something that is not ACP on stdout: {junk}."
        if self.agent:
            self._fail(problem)
        elif "initialize" not in self._deadlines and not self.failure:  # it may be a launcher's banner
            self._set_deadline("initialize", BANNER_SECONDS, problem)

    def _watch_silence(self, since: float) -> None:
        """Silence does not count while the agent waits for an answer of ours."""
        if not (self._process and self._prompts and self._idle_timeout) or self._permissions or self.failure:
            return
        loop, since = asyncio.get_running_loop(), max(since, self._process.last_heard)
        self._clear_deadline("silence")
        if loop.time() - since >= self._idle_timeout:
            self._fail(f"The agent was silent for {self._idle_timeout:g} s, so it was ended. See idle_timeout.")
        else:
            self._deadlines["silence"] = loop.call_at(since + self._idle_timeout, self._watch_silence, since)

    def _set_deadline(self, what: str, seconds: float, problem: str) -> None:
        self._deadlines[what] = asyncio.get_running_loop().call_later(seconds, self._fail, problem)

    def _clear_deadline(self, what: str) -> None:
        if deadline := self._deadlines.pop(what, None):
            deadline.cancel()

    def _fail(self, problem: str) -> None:
        if self._process and not self.failure:
            self._end(AgentError(problem + self._process.stderr_note), politely=False)
            self._emit("error", self.failure)

    def _end(self, why: AgentError, *, politely: bool) -> None:
        async def end(process: AgentProcess) -> None:
            code = await process.end(politely=politely)
            await self._connection.close()
            self._emit("exit", code)

        self.failure = why
        for what in list(self._deadlines):
            self._clear_deadline(what)
        if self._process:
            self._ending = asyncio.create_task(end(self._process))


@contextlib.contextmanager
def _contained(event: str, value: object) -> Iterator[None]:
    """A handler that fails harms no other, and does not leave the agent waiting."""
    try:
        yield
    except Exception:
        logger.exception("A handler of %s failed", event)
        if isinstance(value, PermissionRequest):
            value.respond(None)
