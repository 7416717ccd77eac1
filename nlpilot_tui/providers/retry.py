"""The one retry layer: wait out passing faults, and drop signatures that a vendor rejects."""

import asyncio
import random
import weakref

import msgspec
from msgspec.structs import replace

from nlpilot_tui.core.errors import ModelError
from nlpilot_tui.core.events import Emit, Event, ReplyDiscarded, Retrying
from nlpilot_tui.core.history import unsigned
from nlpilot_tui.core.messages import AssistantMessage
from nlpilot_tui.core.provider import Provider, Request
from nlpilot_tui.providers.failures import Transient

FIRST_WAIT = 0.5
LONGEST_WAIT = 120

# Later replies are signed over the stripped history, so what was stripped once must stay so.
_rejected: weakref.WeakKeyDictionary[Provider, set[int]] = weakref.WeakKeyDictionary()


async def complete(provider: Provider, request: Request, emit: Emit) -> AssistantMessage:
    """A whole reply, or the last `ModelError`. Cancelling ends a wait at once."""
    streamed = stripped = False
    attempt = 0

    def relay(event: Event) -> None:
        nonlocal streamed
        streamed = True
        emit(event)

    while True:
        try:
            return await provider.complete(_without_rejected(provider, request), relay)
        except ModelError as error:
            if error.kind == "signature" and not stripped and _reject_signed(provider, request):
                stripped, wait = True, 0.0
            else:
                attempt += 1
                wait = _wait_after(error, attempt)
            if streamed:
                streamed = False
                emit(ReplyDiscarded())
            if wait:
                emit(Retrying(error.reason if isinstance(error, Transient) else str(error), wait, attempt))
        await asyncio.sleep(wait)


def _wait_after(error: ModelError, attempt: int) -> float:
    """Seconds until the next attempt. Raises the error if there is to be none."""
    if error.kind != "transient" or attempt >= getattr(error, "attempts", Transient.attempts):
        raise error
    if error.retry_after is None or (not error.retry_after and attempt > 1):
        return FIRST_WAIT * 2.0 ** (attempt - 1) * random.uniform(1, 1.2)
    if error.retry_after > LONGEST_WAIT:
        minutes = error.retry_after / 60
        raise ModelError(f"{error} It asks for a wait of {minutes:.0f} minutes.", "transient", error.retry_after)
    return error.retry_after


def _fingerprint(reply: AssistantMessage) -> int:
    return hash(msgspec.json.encode(reply.parts))


def _reject_signed(provider: Provider, request: Request) -> bool:
    """Whether there was anything left to strip."""
    replies = (message for message in request.messages if isinstance(message, AssistantMessage))
    rejected = _rejected.setdefault(provider, set())
    signed = {_fingerprint(reply) for reply in replies if unsigned(reply) != reply} - rejected
    rejected |= signed
    return bool(signed)


def _without_rejected(provider: Provider, request: Request) -> Request:
    if not (rejected := _rejected.get(provider)):
        return request
    messages = [
        unsigned(message) if isinstance(message, AssistantMessage) and _fingerprint(message) in rejected else message
        for message in request.messages
    ]
    return replace(request, messages=messages)
