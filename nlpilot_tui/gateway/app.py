"""The gateway's three routes, and who is let in."""

import asyncio
import functools
import logging

import msgspec
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from nlpilot_tui.config.gateway import MODEL_PATH, OFFER_PATH, REVISION_HEADER
from nlpilot_tui.core.messages import Usage
from nlpilot_tui.gateway.calls import is_model_call, pinned
from nlpilot_tui.gateway.database import DatabaseDown
from nlpilot_tui.gateway.refusal import Refusal
from nlpilot_tui.gateway.relay import Relay
from nlpilot_tui.gateway.store import Member, Store, digest_of
from nlpilot_tui.gateway.upstream import Upstream

logger = logging.getLogger(__name__)
MOST_BODY_BYTES = 32_000_000
RECORD_WAITS = (0, 1, 2, 4, 8, 15, 30, 60)  # seconds before each attempt to record a call's usage
LONGEST_HOLD = 1  # seconds for which the end of a stream waits for that
ASK_ADMIN = "Ask its administrator"


class Service:
    def __init__(self, store: Store, upstream: Upstream) -> None:
        self._store, self._upstream = store, upstream
        self._facts = msgspec.json.encode(upstream.offer)
        self._recording: set[asyncio.Task[None]] = set()
        self.app = Starlette(
            routes=[
                Route("/health", self._health),
                Route(OFFER_PATH, self._offer),
                Route(MODEL_PATH + "/{call:path}", self._call, methods=["POST"]),
            ],
            exception_handlers=dict.fromkeys((Refusal, DatabaseDown, ClientDisconnect), _refuse),
        )

    async def close(self) -> None:
        await asyncio.gather(*self._recording)
        await self._upstream.http.aclose()

    async def _health(self, request: Request) -> Response:
        await asyncio.to_thread(self._store.check)
        return JSONResponse({"status": "ok"})

    async def _offer(self, request: Request) -> Response:
        _, revision = await self._identify(request)
        if request.query_params.get("known") == revision:
            return Response(status_code=204)
        offer = replace(self._upstream.offer, skills=await asyncio.to_thread(self._store.skills), revision=revision)
        return Response(msgspec.json.encode(offer), 200, {"cache-control": "no-store"}, "application/json")

    async def _call(self, request: Request) -> Response:
        upstream = self._upstream
        member, revision = await self._identify(request)
        headers = {REVISION_HEADER: revision}
        if not is_model_call(upstream.protocol, "/" + request.path_params["call"]):
            problem = "The team gateway does not serve that call. If its model has just changed, send the prompt again."
            return Refusal(404, problem).response(headers)
        await self._admit(member)
        body = await asyncio.to_thread(pinned, upstream.protocol, upstream.model.id, await _body_of(request))
        outgoing = upstream.request(body, request.headers.get("anthropic-version", ""))
        return Relay(upstream, outgoing, headers, functools.partial(self._charge, member))

    async def _identify(self, request: Request) -> tuple[Member, str]:
        """Who asks, and the offer's revision."""
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        member, skills = await asyncio.to_thread(self._store.look_up, key)
        if member:
            request.state.name = member.name
        if not member or member.revoked:
            problem = "has revoked" if member else "does not know"
            advice = f"{ASK_ADMIN} for a new one, and put it in NLPILOT_ACCESS_KEY or `nlpilot login gateway`."
            raise Refusal(401, f"The team gateway {problem} this access key. {advice}")
        return member, digest_of(self._facts + "".join(skills).encode())[:16]

    async def _admit(self, member: Member) -> None:
        model = self._upstream.model
        if member.budget is not None and not model.prices:
            problem = f"This access key has a budget, and the team gateway knows no price for {model.id}."
            raise Refusal(402, f"{problem} {ASK_ADMIN} to give it one in models.json.")
        if member.budget is not None and member.spent >= member.budget:
            problem = f"This access key has used up its monthly budget of ${member.budget:g} at the team gateway."
            raise Refusal(402, f"{problem} {ASK_ADMIN} for more, or wait for next month.")
        if member.rate_limit and (wait := await asyncio.to_thread(self._store.take_turn, member)):
            problem = f"This access key has reached its rate limit of {member.rate_limit} a minute at the team gateway."
            raise Refusal(429, f"{problem} Wait a little, then try again.", wait)

    async def _charge(self, member: Member, used: Usage, estimated: bool) -> None:
        task = asyncio.create_task(self._record(member.name, used, estimated))
        self._recording.add(task)
        task.add_done_callback(self._recording.discard)
        await asyncio.wait([task], timeout=LONGEST_HOLD)

    async def _record(self, name: str, used: Usage, estimated: bool) -> None:
        call = f"{name}: {used.input} in, {used.output} out, ${used.cost:.4f}{' (estimated)' if estimated else ''}"
        for wait in RECORD_WAITS:
            await asyncio.sleep(wait)
            try:
                await asyncio.to_thread(self._store.record, name, self._upstream.model.id, used, estimated=estimated)
            except DatabaseDown as error:
                logger.error("Not yet recorded: %s. %s", call, error)
            else:
                logger.info("%s", call)
                return
        logger.error("Never recorded: %s", call)


async def _body_of(request: Request) -> bytearray:
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    if size <= MOST_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if (size := len(body)) > MOST_BODY_BYTES:
                break
    if size > MOST_BODY_BYTES:
        problem = f"The request is over the team gateway's limit of {MOST_BODY_BYTES // 1_000_000} MB."
        raise Refusal(413, f"{problem} Attach less, or run /compact or /clear.")
    return body


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, Refusal):
        who = getattr(request.state, "name", "(unknown key)")
        logger.info("%s: refused with HTTP %d. %s", who, error.status, str(error).partition(". ")[0])
        return error.response()
    logger.error("%s", error)
    problem = "The team gateway cannot reach its database. Try again later, or tell its administrator."
    return Refusal(503, problem).response()
