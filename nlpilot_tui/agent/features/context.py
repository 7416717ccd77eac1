"""Keep the context cheap and inside the window: stubs first, then compaction."""

from nlpilot_tui.agent import stubs
from nlpilot_tui.agent.compaction import compact, fold_point
from nlpilot_tui.agent.feature import AskModel, Feature
from nlpilot_tui.core.errors import ModelError, Outcome
from nlpilot_tui.core.messages import AssistantMessage
from nlpilot_tui.core.provider import ModelInfo

OVERFLOW_RETRIES = 8
BRIM = 0.95  # of the window; the rest is for the reply
ROOMY = 0.8  # of a limit: far enough below it to work for a while
# A summary loses detail, so one that is only for the bill must drop at least this much.
LEAST_FOLDED_TOKENS = 30_000
LEAST_FREED_TOKENS = 1000
MOST_STUBS = 200  # past this, even the stubs of one long turn cost more than a summary


class Context(Feature):
    order = 10
    subagents = "own"

    @property
    def window(self) -> int:
        return (self.agent.models.info or ModelInfo("")).window

    async def around_request(self, proceed: AskModel) -> AssistantMessage:
        await self._tidy()
        for _ in range(OVERFLOW_RETRIES):
            try:
                return await proceed()
            except ModelError as error:
                # The window is smaller than we were told, and all we know is that this request is past it.
                if error.kind != "overflow" or not await self._give_way(min(self.window, self._size() * 2 // 3)):
                    raise
        return await proceed()

    async def after_turn(self, outcome: Outcome) -> None:
        agent = self.agent
        # A run that ends with this turn would pay for a summary and never use it.
        is_last = agent.parent or not agent.channel.interactive or agent.services.options.one_task
        if outcome != "finished" or not agent.settings.auto_compact or is_last:
            return
        point = fold_point(agent.conversation, self.window // 3)
        if self._summary_pays(point):
            await compact(agent, point, self.window, least=LEAST_FOLDED_TOKENS // 2, optional=True)

    async def compact_now(self, focus: str) -> bool:
        point = fold_point(self.agent.conversation, self.window // 3)
        return await compact(self.agent, point, self.window, focus=focus)

    async def _tidy(self) -> None:
        agent, conversation = self.agent, self.agent.conversation
        await agent.fixed_prompt()  # so that it counts towards the size
        # A reset loses the vendor's count, so sizes are estimates from here on, and the window is scaled to match.
        window = int(self.window / min(max(agent.context_tokens() / self._size(), 0.5), 4))
        threshold = self._threshold(window)
        stale = stubs.find_stale(conversation)
        is_full = self._size() >= threshold
        # Stubs that only just make room would lose the cache again at the next step.
        if is_full and self._size() - stale.saving > threshold * ROOMY:
            await self._shrink(window, least=max(LEAST_FREED_TOKENS, int(threshold * (1 - ROOMY))))
        elif is_full or stale.pays:
            stubs.mask(agent, stale.results)
            if agent.settings.auto_compact and len(conversation.masked) > MOST_STUBS:
                point = fold_point(conversation, window // 3, stubs.NEWEST_KEPT)
                await compact(agent, point, window, optional=True)

    def _size(self) -> int:
        """The next request's, by estimate alone."""
        return (self.agent.fixed.tokens if self.agent.fixed else 0) + self.agent.conversation.tokens

    def _threshold(self, window: int) -> int:
        return window * min(self.agent.settings.compact_threshold, int(100 * BRIM)) // 100

    async def _give_way(self, window: int) -> bool:
        """After a refusal, even the newest step is folded if nothing less makes room."""
        return await self._shrink(window) or await compact(self.agent, len(self.agent.conversation.messages), window)

    async def _shrink(self, window: int, least: int = 0) -> bool:
        """Compact if that frees `least` tokens or the request cannot fit; then cut new results that still do not."""
        agent, brim = self.agent, int(window * BRIM)
        room = (self._threshold(window) - self._size() + agent.conversation.tokens) // 2
        point = fold_point(agent.conversation, room)
        compacted = await compact(agent, point, window, least=least if self._size() <= brim else 0)
        return (self._size() > brim and stubs.cut_newest(agent, self._size() - int(brim * ROOMY))) or compacted

    def _summary_pays(self, point: int) -> bool:
        conversation = self.agent.conversation
        folded = rent = 0
        for message, tokens in zip(conversation.messages[:point], conversation.sizes, strict=False):
            folded += tokens
            rent += folded * isinstance(message, AssistantMessage)
        # Writing the summary reads all that is folded, and what stays loses its cache.
        return folded >= LEAST_FOLDED_TOKENS and stubs.reset_pays(rent, conversation.tokens)
