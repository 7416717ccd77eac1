"""Time that the gateway adds to the first token, and its memory under waves of 200 streams. Linux only."""

import asyncio
import json
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

from nlpilot_tui.gateway.store import Store, this_month
from tests.support.gateway import GatewayProcess

STREAMS, WAVES, TOKENS, SINGLES = 200, 10, 50, 300
BODY = json.dumps({"stream": True, "messages": [{"role": "user", "content": "word " * 4000}]}).encode()
TOKEN = b'data: {"choices": [{"delta": {"content": "token"}}]}\n\n'
END = b'data: {"choices": [], "usage": {"prompt_tokens": 5000, "completion_tokens": 50}}\n\ndata: [DONE]\n\n'


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Upstream:
    """It holds each stream after its first token until `together` of them are open."""

    tokens, together = 1, asyncio.Barrier(1)

    async def answer(self, reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                writer.write(
                    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                )
                writer.write(chunk(TOKEN))
                await self.together.wait()
                for _ in range(self.tokens - 1):
                    await asyncio.sleep(0.02)
                    writer.write(chunk(TOKEN))
                writer.write(chunk(END) + chunk(b""))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def call(connection, key):
    """Seconds to the first token, and the number of tokens. Raw sockets keep the client's own time out of it."""
    reader, writer = connection
    head = f"POST /model/chat/completions HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {key}\r\n"
    started = time.perf_counter()
    writer.write(f"{head}content-length: {len(BODY)}\r\n\r\n".encode() + BODY)
    await reader.readuntil(TOKEN)
    first = time.perf_counter() - started
    rest = await reader.readuntil(b"\r\n0\r\n\r\n")
    return first, 1 + rest.count(TOKEN) if b"[DONE]" in rest else 0


async def new_call(port, key):
    connection = await asyncio.open_connection("127.0.0.1", port)
    try:
        return (await call(connection, key))[1]
    finally:
        connection[1].close()


async def added_ms(direct_port, port, key):
    """Direct and relayed calls take turns, so that both meet the same noise."""
    connections = [await asyncio.open_connection("127.0.0.1", each) for each in (direct_port, port)]
    pairs = [[(await call(each, key))[0] for each in connections] for _ in range(SINGLES)]
    for _, writer in connections:
        writer.close()
    direct, relayed = map(statistics.median, zip(*pairs, strict=True))
    return (relayed - direct) * 1000


def megabytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


async def main(folder):
    os.environ |= {"NLPILOT_HOME": str(folder), "NLPILOT_API_KEY": "the-benchmarks-own-upstream-key"}
    os.environ.pop("NLPILOT_GATEWAY_DATABASE", None)
    upstream, store = Upstream(), Store()
    server = await asyncio.start_server(upstream.answer, "127.0.0.1", 0, backlog=STREAMS * 2)
    direct_port = server.sockets[0].getsockname()[1]
    with GatewayProcess(folder / "log", "--provider=deepseek", f"--base-url=http://127.0.0.1:{direct_port}") as served:
        port = int(served.url.rpartition(":")[2])
        plain, limited = store.create_key("plain", served.url), store.create_key("limited", served.url, 10**6, 10**6)
        for kind, key in (("no limits", plain), ("a rate limit and a budget", limited)):
            print(f"added to the first token, median, key with {kind}: {await added_ms(direct_port, port, key):.2f} ms")
        upstream.tokens, upstream.together = TOKENS, asyncio.Barrier(STREAMS)
        print(f"memory before the waves: {megabytes(served.process):.1f} MB")
        for wave in range(1, WAVES + 1):
            counts = await asyncio.gather(*(new_call(port, limited) for _ in range(STREAMS)), return_exceptions=True)
            errors = sum(count != TOKENS for count in counts)
            print(f"wave {wave:2}: {STREAMS} streams, {errors} errors, {megabytes(served.process):.1f} MB", flush=True)
    recorded = sum(total.requests for total in store.totals(this_month()))
    print(f"calls recorded: {recorded} of {2 * SINGLES + STREAMS * WAVES}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(asyncio.wait_for(main(Path(scratch)), 180))
