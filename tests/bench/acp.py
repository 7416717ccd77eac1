"""What ACP adds to a tool step, and how the cost of following a turn grows with its deltas."""

import asyncio
import itertools
import os
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from nlpilot_tui.client import AgentClient
from tests.support import acp_agent
from tests.support.harness import KEY, NLPILOT, model_flags, nlpilot
from tests.support.model_server import Call, ModelServer, Reply

STEPS, RUNS = 100, 5


def steps():
    calls = (Call("bash", {"command": f"echo step {number}"}) for number in range(STEPS))
    return [*(Reply("Next.", [call]) for call in calls), Reply("Done.")]


def children_cpu():
    return os.times().children_user + os.times().children_system


async def follow(command, folder, prompt):
    """Read every update's whole text, as a careless program would."""
    async with await AgentClient.start(command, folder) as client:
        cpu = time.process_time()
        turn = client.send(prompt)
        length = max([len(update.snapshot.text) async for update in turn.updates()])
        assert (await turn.done).result.stop_reason == "end_turn"
        return length, len(turn.history()), time.process_time() - cpu


def step_ms(folder, over_acp):
    """From the end of one reply to the next request."""
    with ModelServer(steps()) as server:
        flags = [*model_flags(server), "-y"]
        if over_acp:
            asyncio.run(follow([*NLPILOT, "acp", *flags], folder, "Go"))
        else:
            nlpilot("-p", "Go", *flags, cwd=folder, check=True)
        assert len(server.requests) == STEPS + 1
        return 1000 * statistics.median(b.received - a.answered for a, b in itertools.pairwise(server.requests))


def main(folder):
    pairs = [(step_ms(folder, False), step_ms(folder, True)) for _ in range(RUNS)]
    plain, over_acp = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"A tool step: {plain:.2f} ms under -p, {over_acp:.2f} ms over ACP; {over_acp / plain:.2f} times (target 1.5)"
    )

    print("\nThe library, with an agent that sends each delta alone\n  deltas  updates  CPU s  peak MB")
    for count in (25_000, 50_000, 100_000):
        length, updates, cpu = asyncio.run(follow(acp_agent.command(), folder, f"deltas {count}"))
        assert length == 5 * count
        tracemalloc.start()
        asyncio.run(follow(acp_agent.command(), folder, f"deltas {count}"))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{count:8,} {updates:8,} {cpu:6.2f} {peak / 1e6:8.1f}")

    print("\nFrom the model, through nlpilot; its CPU seconds, start included\n  deltas  updates    ACP     -p")
    for count in (25_000, 50_000, 100_000):
        with ModelServer([Reply("word " * count, chunk=5)]) as server:
            # A window that holds the reply, or this would time its compaction.
            flags = [*model_flags(server), "--model=gpt-6.2-sol"]
            before = children_cpu()
            length, updates, _ = asyncio.run(follow([*NLPILOT, "acp", *flags], folder, "Talk"))
            between = children_cpu()
            nlpilot("-p", "Talk", *flags, cwd=folder, check=True)
        assert length == 5 * count
        print(f"{count:8,} {updates:8,} {between - before:6.2f} {children_cpu() - between:6.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(
            HOME=scratch,
            NLPILOT_HOME=f"{scratch}/home",
            NLPILOT_API_KEY=KEY,
            PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
        )
        (project := Path(scratch, "project")).mkdir()
        main(project)
