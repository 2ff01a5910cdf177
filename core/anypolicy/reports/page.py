"""One self-contained HTML page."""

import base64
import io
from importlib.resources import files

import numpy as np
from jinja2 import Environment
from matplotlib import rc_context
from matplotlib.figure import Figure

from anypolicy.comparison import Comparison
from anypolicy.reports import summary

_MOST_CURVES = 10
_CURVE_POINTS = 400


def render(comparison: Comparison, version: int) -> str:
    template = Environment(autoescape=True).from_string(
        files(__package__).joinpath("page.html").read_text("utf-8")
    )
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        plots = {
            "Mean and interquartile mean (IQM), with 95% bootstrap intervals": _embedded(
                _intervals(comparison)
            ),
            "Share of episodes with at least a given return": _embedded(_profiles(comparison)),
        }
    return template.render(
        version=version,
        heading=summary.heading(comparison),
        columns=summary.COLUMNS,
        rows=summary.rows(comparison),
        remarks=summary.remarks(comparison),
        plots=plots,
    )


def _label(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else "?" for letter in name)
    return printable if len(name) <= 40 else f"{printable[:18]}...{printable[-19:]}"


def _intervals(comparison: Comparison) -> Figure:
    names = comparison.ranking
    figure = Figure(figsize=(9, 1.1 + 0.4 * len(names)), layout="constrained")
    for axis, kind in zip(figure.subplots(1, 2, sharey=True, sharex=True), ("mean", "iqm"), strict=True):
        for row, name in enumerate(names):
            centre = getattr(comparison.results[name], kind)
            ends = getattr(comparison.results[name], f"{kind}_interval") or (centre, centre)
            axis.plot(ends, [row, row], color=f"C{row}", linewidth=8, alpha=0.4, solid_capstyle="butt")
            axis.plot(centre, row, "o", color=f"C{row}")
        axis.set_yticks(range(len(names)), map(_label, names))
        axis.set(xlabel="mean return" if kind == "mean" else "IQM return", ylim=(len(names) - 0.5, -0.5))
        axis.grid(axis="x", alpha=0.3)
    return figure


def _profiles(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axis, names = figure.subplots(), comparison.ranking[:_MOST_CURVES]
    returns = [np.sort(comparison.results[name].returns) for name in names]
    low, high = min(each[0] for each in returns), max(each[-1] for each in returns)
    margin = 0.03 * (high - low) or 1
    levels = np.linspace(low - margin, high + margin, _CURVE_POINTS)
    curves = [axis.plot(levels, 1 - np.searchsorted(each, levels) / len(each))[0] for each in returns]
    axis.set(xlabel="return", ylabel="share of episodes")
    axis.grid(alpha=0.3)
    figure.legend(curves, list(map(_label, names)), loc="outside right upper", frameon=False)
    return figure


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return base64.b64encode(picture.getvalue()).decode()
