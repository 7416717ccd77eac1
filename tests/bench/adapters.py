"""CPU that each adapter spends on a step with 200 messages, and on a reply streamed at 400 deltas a second."""

import asyncio
import statistics
import time

from nlpilot_tui.core.messages import AssistantMessage, Text, ToolCall, ToolResult, UserMessage
from tests.support.model_server import Call, Reply
from tests.support.wire import ONE_OF_EACH, wires

DELTAS = 800


def history(origin):
    messages = [UserMessage("Fix the tests.")]
    for number in range(100):
        call = ToolCall(f"call_{number}", "bash", {"command": f"pytest -k case_{number}"})
        messages += [AssistantMessage((Text("Next."), call), origin), ToolResult(call.id, "bash", "a line\n" * 60)]
    return messages


async def cpu_ms(model, *messages):
    started = time.thread_time()  # the server has threads of its own
    await model.ask(*messages)
    return (time.thread_time() - started) * 1000


async def main():
    print("provider    step, ms   paced delta, µs   delta at once, µs")
    async with wires() as wire:
        for provider in ONE_OF_EACH:
            model = wire(provider, Reply("Next.", [Call("bash", {"command": "ls"})]))
            messages = history(model.origin)
            step = statistics.median([await cpu_ms(model, *messages) for _ in range(30)])
            paced, at_once = [
                await cpu_ms(wire(provider, Reply("sixteen letters " * DELTAS, rate=rate))) * 1000 / DELTAS
                for rate in (400, 0)
            ]
            print(f"{provider:10} {step:9.2f} {paced:17.0f} {at_once:19.0f}")


if __name__ == "__main__":
    asyncio.run(main())
