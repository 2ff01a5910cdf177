"""What each contestant's script shares. Usage: python SCRIPT.py JOB CHECKPOINT [ARGUMENT...]"""

import json
import os
import sys
import time
from typing import Any, Callable, Dict


def per_call(call: Callable[[], Any], seconds: float = 2.0) -> float:
    """Seconds for one call: the best of many rounds of 20 ms."""
    best, deadline, count = float("inf"), time.perf_counter() + seconds, 1
    while time.perf_counter() < deadline or best == float("inf"):
        started = time.perf_counter()
        for _ in range(count):
            call()
        spent = time.perf_counter() - started
        if spent < 0.02:
            count *= 2
        else:
            best = min(best, spent / count)
    return best


def per_step(play: Callable[[], int], rounds: int = 3) -> float:
    """Seconds for one step, where `play` returns how many it took: the best of a few rounds."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        steps = play()
        times.append((time.perf_counter() - started) / steps)
    return min(times)


def main(jobs: Dict[str, Callable[..., Any]]) -> None:
    """Run a job. Its result, the time at which it ended and the peak memory go to $BENCHMARK_RESULT."""
    value = jobs[sys.argv[1]](*sys.argv[2:])
    ended = time.time()
    with open("/proc/self/status") as status:  # getrusage would count the parent's memory too
        peak = next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    with open(os.environ["BENCHMARK_RESULT"], "w") as file:
        json.dump({"value": value if isinstance(value, float) else None, "ended": ended, "peak": peak}, file)
    os._exit(0)
