"""Listing and searching 5,000 sessions against 50. Targets: under twice as long, and `sessions list` in 0.15 s."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nlpilot_tui.store.index import list_sessions, search_sessions
from tests.support.harness import NLPILOT
from tests.support.saved import exchange, save_session


def median_ms(work, runs):
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def measure(scratch, number):
    os.environ["NLPILOT_HOME"] = f"{scratch}/home{number}"
    project = Path(scratch).resolve()
    for n in range(number):
        turns = [each for turn in range(10) for each in exchange(f"Mend parser {n}.{turn}", f"Mended it. {n} " * 30)]
        save_session(project, *turns, *exchange("Thanks", "zeppelin" if n == 7 else "Welcome"))
    time.sleep(2.1)  # the index does not trust a folder that has only just changed

    def run(*args):
        return lambda: subprocess.run([*NLPILOT, "sessions", *args], cwd=project, check=True, capture_output=True)

    print(f"{number:,} sessions: building the index took {median_ms(lambda: search_sessions('parser'), 1):.0f} ms")
    return {
        "list": median_ms(lambda: list_sessions(project, 30), 50),
        "search, common word": median_ms(lambda: search_sessions("parser"), 50),
        "search, rare word": median_ms(lambda: search_sessions("zeppelin"), 50),
        "nlpilot sessions list": median_ms(run("list"), 9),
        "nlpilot sessions list --json": median_ms(run("list", "--json"), 9),
        "nlpilot sessions search": median_ms(run("search", "parser"), 9),
    }


def main():
    with tempfile.TemporaryDirectory() as scratch:
        few, many = measure(scratch, 50), measure(scratch, 5_000)
    for name in few:
        print(f"{name:30} {few[name]:7.1f} ms {many[name]:7.1f} ms  x{many[name] / few[name]:.2f}")
    return 0 if all(many[name] < 2 * few[name] for name in few) and many["nlpilot sessions list"] < 150 else 1


if __name__ == "__main__":
    sys.exit(main())
