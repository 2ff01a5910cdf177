"""The words and figures that the terminal and the page both show."""

from anypolicy.comparison import Comparison
from anypolicy.running.result import Result

COLUMNS = ("Agent", "Episodes", "Mean", "95% interval", "IQM", "95% interval", "Std", "Min", "Max")


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 10_000 else f"{value:.4g}"


def span(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else f"{figure(interval[0])} to {figure(interval[1])}"


def rows(comparison: Comparison) -> list[list[str]]:
    return [[name, *_cells(comparison.results[name])] for name in comparison.ranking]


def _cells(result: Result) -> list[str]:
    spread = map(figure, (result.std, result.returns.min(), result.returns.max()))
    centre = figure(result.mean), span(result.mean_interval), figure(result.iqm), span(result.iqm_interval)
    return [str(len(result)), *centre, *spread]


def heading(comparison: Comparison) -> str:
    result = next(iter(comparison.results.values()))
    mode = "greedy" if result.deterministic else "sampled"
    return (
        f"{result.env}, seed {result.seed}, {mode} actions" + " (partial: interrupted)" * comparison.partial
    )


def remarks(comparison: Comparison) -> list[str]:
    lines = [
        f"{pair.first} against {pair.second}: {pair.verdict}. "
        f"Probability of improvement {pair.probability:.2f} "
        f"({span(pair.probability_interval)}); mean difference {figure(pair.difference)} "
        f"({span(pair.difference_interval)})."
        for pair in comparison.pairs
    ]
    for name, result in comparison.results.items():
        if capped := int(result.table["capped"].sum()):
            lines.append(f"max_steps cut short {capped} episodes of {name}.")
        if len(comparison.results) == 1 and result.replayable:
            lines.append(f"The worst episode has seed {result.worst.seed}; record it with that --seed.")
    return lines
