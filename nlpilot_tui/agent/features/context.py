"""Keep the context cheap and inside the window: stubs first, then compaction."""

from typing import TYPE_CHECKING

from nlpilot_tui.agent.context import stubs
from nlpilot_tui.agent.context.compaction import compact, fold_point
from nlpilot_tui.agent.feature import AskModel, Feature
from nlpilot_tui.core.errors import ModelError, Outcome
from nlpilot_tui.core.messages import AssistantMessage, Origin, ToolResult, UserMessage
from nlpilot_tui.core.provider import ModelInfo

if TYPE_CHECKING:
    from nlpilot_tui.agent.agent import Agent

OVERFLOW_RETRIES = 8
BRIM = 0.95  # of the window; the rest is for the reply
ROOMY = 0.8  # of a limit: far enough below it to work for a while
# A summary loses detail, so one that is only for the bill must drop at least this much.
LEAST_FOLDED_TOKENS = 30_000
LEAST_FREED_TOKENS = 1000
MOST_STUBS = 200  # past this, even the stubs of one long turn cost more than a summary
# For a model and the window that it claims: the smaller one that its refusals showed, in estimated tokens.
Windows = dict[tuple[Origin | None, int], int]


class Context(Feature):
    order = 10
    subagents = "own"

    def __init__(self, agent: "Agent") -> None:
        super().__init__(agent)
        self._learnt: Windows = agent.parent.feature(Context)._learnt if agent.parent else {}

    @property
    def window(self) -> int:
        return self._at_most_learnt(self._claimed_window)

    async def around_request(self, proceed: AskModel) -> AssistantMessage:
        await self._tidy()
        retries = OVERFLOW_RETRIES
        learnt: Windows = {}
        while True:
            try:
                reply = await proceed()
                self._learnt.update(learnt)  # only now, since a refusal that nothing mends is not about the window
                return reply
            except ModelError as error:
                if error.kind != "overflow" or not retries:
                    raise
                retries -= 1
                aim = min(self.window, self._size() * 2 // 3)  # all we know is that this request is past the window
                if self._should_have_fitted():
                    learnt[self.agent.models.origin, self._claimed_window] = aim
                if not await self._give_way(aim):
                    raise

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

    @property
    def _claimed_window(self) -> int:
        return (self.agent.models.info or ModelInfo("")).window

    def _at_most_learnt(self, window: int) -> int:
        return min(window, self._learnt.get((self.agent.models.origin, self._claimed_window), window))

    def _should_have_fitted(self) -> bool:
        """A request with images may have been refused for its bytes, which says nothing about the window."""
        messages = self.agent.conversation.messages
        has_images = any(each.images for each in messages if isinstance(each, UserMessage | ToolResult))
        return not has_images and self.agent.context_tokens() < self._claimed_window * BRIM

    async def _tidy(self) -> None:
        agent, conversation = self.agent, self.agent.conversation
        await agent.fixed_prompt()  # so that it counts towards the size
        # A reset loses the vendor's count, so sizes are estimates from here on, and the window is scaled to match.
        real_per_estimated = min(max(agent.context_tokens() / self._size(), 0.5), 4)
        window = self._at_most_learnt(int(self._claimed_window / real_per_estimated))
        threshold = self._threshold(window)
        stale = stubs.find_stale(conversation)
        is_full = self._size() >= threshold
        # Stubs that only just make room would lose the cache again at the next step.
        if is_full and self._size() - stale.saving > threshold * ROOMY:
            await self._shrink(window, least=max(LEAST_FREED_TOKENS, int(threshold * (1 - ROOMY))))
        elif is_full or stale.pays:
            await stubs.mask(agent, stale.results)
            if agent.settings.auto_compact and len(conversation.masked) > MOST_STUBS:
                point = fold_point(conversation, window // 3, stubs.NEWEST_RESULTS)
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
        fixed_tokens = self._size() - agent.conversation.tokens
        point = fold_point(agent.conversation, room=(self._threshold(window) - fixed_tokens) // 2)
        compacted = await compact(agent, point, window, least=least if self._size() <= brim else 0)
        cut = self._size() > brim and await stubs.cut_newest(agent, self._size() - int(brim * ROOMY))
        return compacted or cut

    def _summary_pays(self, point: int) -> bool:
        conversation = self.agent.conversation
        folded = rent = 0
        for message, tokens in zip(conversation.messages[:point], conversation.sizes, strict=False):
            folded += tokens
            if isinstance(message, AssistantMessage):
                rent += folded
        # Writing the summary reads all that is folded, and what stays loses its cache.
        return folded >= LEAST_FOLDED_TOKENS and stubs.reset_pays(rent, conversation.tokens)
