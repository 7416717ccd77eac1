"""Keep the context cheap and inside the window: stubs first, then compaction."""

from nlpilot_tui.agent import stubs
from nlpilot_tui.agent.compaction import compact, fold_point
from nlpilot_tui.agent.feature import AskModel, Feature
from nlpilot_tui.core.errors import ModelError, Outcome
from nlpilot_tui.core.messages import AssistantMessage
from nlpilot_tui.core.provider import ModelInfo

OVERFLOW_RETRIES = 3
# A summary loses detail, so one that is only for the bill must drop at least this much.
LEAST_FOLDED_TOKENS = 30_000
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
                if error.kind != "overflow" or not await self._shrink(min(self.window, self.agent.context_tokens())):
                    raise
        return await proceed()

    async def after_turn(self, outcome: Outcome) -> None:
        agent = self.agent
        # A run that ends with this turn would pay for a summary and never use it.
        if outcome != "finished" or not agent.settings.auto_compact or agent.parent or not agent.channel.interactive:
            return
        point = fold_point(agent.conversation, self.window // 3)
        if self._summary_pays(point):
            await compact(agent, point, self.window, working=False, optional=True)

    async def compact_now(self, focus: str) -> bool:
        point = fold_point(self.agent.conversation, self.window // 3)
        return await compact(self.agent, point, self.window, focus=focus, working=False, optional=False)

    async def _tidy(self) -> None:
        agent, conversation = self.agent, self.agent.conversation
        await agent.fixed_prompt()  # so that it counts towards the size
        stale = stubs.find_stale(conversation)
        if stale.pays or self._is_full():
            stubs.mask(agent, stale.results)
        if self._is_full():
            await self._shrink(self.window)
        elif stale.pays and agent.settings.auto_compact and len(conversation.masked) > MOST_STUBS:
            point = fold_point(conversation, self.window // 3, stubs.NEWEST_KEPT)
            await compact(agent, point, self.window, working=True, optional=True)

    def _is_full(self) -> bool:
        return self.agent.context_tokens() * 100 >= self.window * self.agent.settings.compact_threshold

    async def _shrink(self, window: int) -> bool:
        """Keep the newest messages if they leave room to work in; else fewer."""
        agent = self.agent
        threshold = window * agent.settings.compact_threshold // 100
        point = fold_point(agent.conversation, (threshold - (await agent.fixed_prompt()).tokens) // 2)
        return await compact(agent, point, window, working=True, optional=False)

    def _summary_pays(self, point: int) -> bool:
        conversation = self.agent.conversation
        folded = rent = 0
        for message, tokens in zip(conversation.messages[:point], conversation.sizes, strict=False):
            folded += tokens
            rent += folded * isinstance(message, AssistantMessage)
        # Writing the summary reads all that is folded, and what stays loses its cache.
        return folded >= LEAST_FOLDED_TOKENS and stubs.reset_pays(rent, conversation.tokens)
