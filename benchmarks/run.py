"""Time anypolicy beside the real frameworks, and print the ratios. Linux only.

python run.py bench [act] [evaluate] [start] [scale]

The frameworks are installed on first use. Each measurement is a fresh process on one thread.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tools"))

import frameworks  # noqa: E402

CASES = ROOT / "tests" / "cases"
SCRATCH = tempfile.TemporaryDirectory()
ENVIRONMENT = {
    "ANYPOLICY_CACHE": f"{SCRATCH.name}/cache",
    "BENCHMARK_RESULT": f"{SCRATCH.name}/result.json",
    "PYTHONPATH": os.pathsep.join(str(ROOT / "tools/recorders" / name) for name in ("rllib-1x", "rllib-2x")),
    "HOME": SCRATCH.name,
    "TMPDIR": SCRATCH.name,
    "OMP_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "TF_USE_LEGACY_KERAS": "1",
}
# A machine's speed drifts. Each side keeps its best of several passes, minutes apart.
PASSES = {"act": 3, "evaluate": 3}
BEST: dict[tuple[str, ...], float] = {}


class Measured(NamedTuple):
    value: float
    """Seconds for one call or step; for a job that reports none, from the process's start to its end."""
    peak: int


class Row(NamedTuple):
    job: str
    ours: str
    other: str
    ratio: float
    target: float | None
    at_most: bool = False


def measure(python: Path | str, script: str, *arguments: object, **env: str) -> Measured:
    result = Path(ENVIRONMENT["BENCHMARK_RESULT"])
    result.unlink(missing_ok=True)
    command = [python, ROOT / "benchmarks/child" / script, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        started, variables = time.time(), {**os.environ, **ENVIRONMENT, **env}
        process = subprocess.Popen(command, env=variables, stdout=log, stderr=log, start_new_session=True)
        process.wait()
        with suppress(ProcessLookupError):  # Coach leaves children behind
            os.killpg(process.pid, signal.SIGKILL)
        if not result.exists():
            log.seek(0)
            sys.exit(f"{script} {arguments} failed:\n{log.read()[-3000:]}")
    found = json.loads(result.read_text())
    if found["value"] is None:
        return Measured(found["ended"] - started, found["peak"])
    key = tuple(map(str, command))
    BEST[key] = min(found["value"], BEST.get(key, found["value"]))
    return Measured(BEST[key], found["peak"])


@dataclass(frozen=True, eq=False)
class Contest:
    name: str
    framework: str
    script: str
    path: Path
    options: dict[str, Any] = field(default_factory=dict)

    def theirs(self, job: str, *arguments: object) -> Measured:
        return measure(frameworks.build(self.framework), self.script, job, self.path, *arguments)

    def ours(self, job: str, cache: str = "cache", **settings: Any) -> Measured:
        arguments = [json.dumps(each) for each in (self.options, settings)[: 2 if settings else 1]]
        return measure(
            sys.executable, "ours.py", job, self.path, *arguments, ANYPOLICY_CACHE=f"{SCRATCH.name}/{cache}"
        )


RLLIB2 = Contest(
    "RLlib 2.61", "rllib2.61", "rllib2.py", CASES / "rllib/rllib2.61-ppo-cartpole/run/checkpoint_000000"
)
RLLIB1 = Contest(
    "RLlib 1.13",
    "rllib1.13",
    "rllib1.py",
    CASES / "rllib/rllib1.13-ppo-cartpole-solved/run/checkpoint_000020/checkpoint-20",
)
COACH = Contest("Coach 1.0", "coach1.0", "coach.py", ROOT / "examples/coach1.0-dqn-cartpole/run/checkpoint")
SEED = Contest(
    "SEED RL stand-in",
    "seedrl",
    "seedrl.py",
    CASES / "seedrl/seedrl-r2d2-custom-cartpole/run",
    {"observation_scale": 1.0, "assume_defaults": True, "env": "CartPole-v1"},
)
SB3 = Contest(
    "Stable-Baselines3",
    "sb3",
    "sb3.py",
    CASES / "sb3/sb3-2.9-ppo-cartpole/run/model.zip",
    {"env": "CartPole-v1"},
)
CARTPOLES = RLLIB2, RLLIB1, COACH, SEED, SB3
ATTENTION = Contest(
    "RLlib 1.13 attention",
    "rllib1.13",
    "rllib1.py",
    CASES / "rllib/rllib1.13-ppo-attention-torch/run/checkpoint_000011/checkpoint-11",
)


@cache
def pong() -> Contest:
    contest = Contest(
        "RLlib 1.1 Pong", "rllib1.1", "rllib1.py", Path(SCRATCH.name, "Pong/checkpoint_0/checkpoint-0")
    )
    contest.theirs("make")
    return contest


def micro(seconds: float) -> str:
    return f"{seconds * 1e6:,.{2 if seconds < 1e-5 else 0}f} us"


def faster(job: str, ours: float, other: float, target: float | None) -> Row:
    return Row(job, micro(ours), micro(other), other / ours, target)


def act() -> Iterator[Row]:
    for contest, target in [*((each, 15) for each in CARTPOLES), (ATTENTION, 10), (pong(), 5)]:
        yield faster(
            f"Actor.act, {contest.name}", contest.ours("act").value, contest.theirs("act").value, target
        )


def evaluate() -> Iterator[Row]:
    def step(contest: Contest, episodes: int = 500, **settings: Any) -> float:
        return contest.ours("evaluate", env="CartPole-v1", episodes=episodes, **settings).value

    best = {each: each.theirs("evaluate").value for each in (RLLIB2, RLLIB1, COACH, SB3)}
    for contest in CARTPOLES:
        ours, alone = step(contest), contest.ours("environment").value
        yield Row(
            f"evaluate, {contest.name} agent, over the environment alone",
            micro(ours),
            micro(alone),
            ours / alone,
            1.25,
            True,
        )
        if contest in best:
            yield faster(f"evaluate, {contest.name}", ours, best[contest], 1.6 if contest is SB3 else 4)
    one, two = (step(SB3, 6000, workers=workers, rounds=1) for workers in (1, 2))
    yield faster("evaluate, two workers against one", two, one, 1.8)
    yield faster("evaluate, two workers, against the fastest framework", two, min(best.values()), 3)
    yield faster(
        "evaluate, vectorized, against the fastest framework",
        step(SB3, 4000, vectorized=True),
        min(best.values()),
        25,
    )
    ours, other = pong().ours("evaluate", episodes=32, rounds=1).value, pong().theirs("evaluate").value
    yield faster("evaluate, RLlib 1.1 Pong", ours, other, 2.5)
    alone = pong().ours("emulator").value
    yield faster("for scale: Pong's emulator alone, with seeded resets", alone, other, None)


def start() -> Iterator[Row]:
    for contest in CARTPOLES:
        other = min(contest.theirs("start") for _ in range(3))
        first = min(contest.ours("start", cache=f"{contest.name} {attempt}") for attempt in range(3))
        cached = min(contest.ours("start", cache=f"{contest.name} 0") for _ in range(9))
        seconds = [f"{each.value:.2f} s" for each in (first, cached, other)]
        yield Row(f"start, cached, {contest.name}", seconds[1], seconds[2], other.value / cached.value, 10)
        sizes = [f"{each.peak / 1e6:.0f} MB" for each in (cached, other)]
        yield Row(f"memory, cached, {contest.name}", sizes[0], sizes[1], cached.peak / other.peak, 0.25, True)
        job = f"start, first load, {contest.name}"
        if contest in (COACH, SEED):
            yield Row(job, seconds[0], seconds[2], first.value / other.value, 1.3, True)
        elif contest is RLLIB2:
            yield Row(job, seconds[0], seconds[2], other.value / first.value, 2)


def scale() -> Iterator[Row]:
    few, many = (SB3.ours("evaluate", env="CartPole-v1", episodes=count, rounds=1) for count in (500, 5000))
    yield Row(
        "10x the episodes: time",
        f"{many.value * 5000 * 500:.1f} s",
        f"{few.value * 500 * 500:.1f} s",
        10 * many.value / few.value,
        11,
        True,
    )
    yield Row(
        "10x the episodes: memory",
        f"{many.peak / 1e6:.0f} MB",
        f"{few.peak / 1e6:.0f} MB",
        many.peak / few.peak,
        1.05,
        True,
    )
    widths = 1600, 5060
    sized = [Contest("", "rllib2.61", "rllib2.py", Path(SCRATCH.name, f"wide{width}")) for width in widths]
    for contest, width in zip(sized, widths, strict=True):
        contest.theirs("make", width)
    gained = 4 * (widths[1] ** 2 - widths[0] ** 2)
    for load in ("first load", "cached"):
        small, large = (contest.ours("start") for contest in sized)
        yield Row(
            f"10x the weights, {load}: time",
            f"{large.value:.2f} s",
            f"{small.value:.2f} s",
            large.value / small.value,
            11,
            True,
        )
        grown = large.peak - small.peak
        yield Row(
            f"10x the weights, {load}: memory gained over weights gained",
            f"{grown / 1e6:.0f} MB",
            f"{gained / 1e6:.0f} MB",
            grown / gained,
            4,
            True,
        )
    small, large = (contest.ours("evaluate", episodes=512, rounds=1).value for contest in sized)
    yield Row("10x the weights: evaluate", micro(large), micro(small), large / small, 11, True)
    small, large = (contest.ours("act").value for contest in sized)
    yield Row("10x the weights: Actor.act", micro(large), micro(small), large / small, 11, True)


def cells(row: Row) -> list[str]:
    if row.target is None:
        return [*row[:3], f"{row.ratio:.3g}", "", ""]
    met = row.ratio <= row.target if row.at_most else row.ratio >= row.target
    target = f"at {'most' if row.at_most else 'least'} {row.target:g}"
    return [*row[:3], f"{row.ratio:.3g}", target, "yes" if met else "**no**"]


def main() -> None:
    groups = {group.__name__: group for group in (act, evaluate, start, scale)}
    if not set(sys.argv[1:]) <= groups.keys():
        sys.exit(__doc__)
    print("| Job | anypolicy | Against | Ratio | Target | Met |\n|---|--:|--:|--:|--:|---|")
    for name in sys.argv[1:] or groups:
        for _ in range(PASSES.get(name, 1)):
            rows = list(groups[name]())
        for row in rows:
            print("|", " | ".join(cells(row)), "|", flush=True)


if __name__ == "__main__":
    main()
