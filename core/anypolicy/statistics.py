"""Summaries of returns, as rliable defines them, computed by SciPy."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

from anypolicy.spaces import Array

Interval: TypeAlias = tuple[float, float] | None

CONFIDENCE = 0.95
_DRAWS = 10_000_000  # in one bootstrap, and a tenth of them in memory
_FEW = 10  # episodes, below which a mean is far from normal


def iqm(values: Array, axis: int = -1) -> Any:
    """The mean of the middle half."""
    return stats.trim_mean(values, 0.25, axis=axis)


def interval(values: Array, statistic: Callable[..., Any]) -> Interval:
    """A percentile bootstrap interval, the same at every call. One value has none."""
    if len(values) < 2:
        return None
    if values.min() == values.max():
        return float(values[0]), float(values[0])
    low, high = stats.bootstrap(
        (values,),
        statistic,
        n_resamples=int(np.clip(_DRAWS // len(values), 400, 5000)),
        batch=max(1, _DRAWS // 10 // len(values)),
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)


@dataclass(frozen=True)
class Improvement:
    """How `first` fares against `second` on the same seeds."""

    first: str
    second: str
    probability: float
    """That `first` scores more in an episode; a tie counts half."""
    probability_interval: Interval
    difference: float
    """Of the mean returns."""
    difference_interval: Interval
    separated: bool
    verdict: str


def improvement(first: str, second: str, ours: Array, theirs: Array, comparisons: int = 1) -> Improvement:
    """`comparisons` is how many pairs could be picked out, each of which is a chance to be fooled."""
    gaps = ours - theirs
    scores = (np.sign(gaps) + 1) / 2
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    level = (1 - CONFIDENCE) / (2 * comparisons)  # Bonferroni, over the pairs and the two tests
    findings: dict[bool, list[str]] = defaultdict(list)
    if (
        len(gaps) >= _FEW
        and gaps.any()
        and (np.ptp(gaps) < 1e-9 or stats.ttest_1samp(gaps, 0).pvalue < level)
    ):
        findings[bool(gaps.mean() > 0)].append("has the higher mean return")
    if wins + losses and stats.binomtest(wins, wins + losses).pvalue < level:
        findings[wins > losses].append("wins more episodes")
    sides = [
        f"the {'first' if ahead else 'second'} {' and '.join(found)}" for ahead, found in findings.items()
    ]
    among = f", allowing for {comparisons} pairs" * (comparisons > 1 and bool(gaps.any()))
    verdict = "; ".join(sides) or f"these {len(gaps)} episodes cannot separate them{among}"
    return Improvement(
        first,
        second,
        float(scores.mean()),
        interval(scores, np.mean),
        float(gaps.mean()),
        interval(gaps, np.mean),
        bool(findings),
        verdict,
    )
