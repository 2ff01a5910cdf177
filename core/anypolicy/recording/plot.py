"""A picture of one episode: actions, values and hidden state over time."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from anypolicy.agent import STANDARD_OUTPUTS, Agent
from anypolicy.errors import UsageError
from anypolicy.running.episodes import Episode, Moment
from anypolicy.spaces import Array, leaves, split

_MOST_LINES = 8
_MOST_UNITS = 512
_MOST_PANELS = 12


class Plot:
    def __init__(self, agent: Agent, path: Path, env_name: str) -> None:
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UsageError(
                f"A plot is a .png, .svg or .pdf file, not {path.suffix or 'one without a suffix'}."
            )
        self.agent, self.path, self.env_name = agent, path, env_name
        self.actions = list(leaves(agent.action_space, "action"))
        self.hidden = [f.name for f in agent.state_spec if f.action is None and f.dtype.startswith("float")]
        self.series: dict[str, list[Array]] = defaultdict(list)

    def on_step(self, moment: Moment) -> None:
        if moment.task.number:
            return
        row = dict(zip(self.actions, split(self.agent.action_space, moment.action), strict=True))
        row |= moment.outputs
        for name in self.hidden:
            values = moment.state[name]
            row[f"state {name}"] = values[-1] if values.ndim == 2 else values  # a memory's newest row
        for name, values in row.items():
            flat = np.ravel(values)
            self.series[name].append(flat[:: -(-flat.size // _MOST_UNITS)].copy())

    def on_episode(self, episode: Episode) -> None:
        if episode.number:
            return
        panels = list(self.series.items())[:_MOST_PANELS]
        with rc_context({"text.parse_math": False}):
            figure = Figure(figsize=(11, 0.8 + 1.7 * len(panels)), layout="constrained")
            axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
            for axis, (name, rows) in zip(axes, panels, strict=True):
                values = np.stack(rows)
                lines = values.shape[1] <= (_MOST_LINES if name in (*self.actions, *STANDARD_OUTPUTS) else 1)
                (_draw_lines if lines else _draw_heat_map)(axis, values)
                axis.set_title(name, loc="left", fontsize="medium")
            axes[-1].set_xlabel("step")
            figure.suptitle(f"{self.env_name}, seed {episode.seed}: return {episode.total_reward:g}")
            figure.savefig(self.path, dpi=110)


def _draw_lines(axis: Any, values: Array) -> None:
    whole = values.dtype.kind != "f"
    axis.plot(values, linewidth=1, drawstyle="steps-mid" if whole else "default")
    axis.margins(x=0)
    if whole:
        axis.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if values.shape[1] > 1:
        axis.legend(
            [str(i) for i in range(values.shape[1])],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            fontsize="x-small",
        )


def _draw_heat_map(axis: Any, values: Array) -> None:
    reach = float(np.percentile(np.abs(values), 99)) or 1.0
    image = axis.imshow(
        values.T, aspect="auto", cmap="RdBu_r", vmin=-reach, vmax=reach, interpolation="nearest"
    )
    axis.set_ylabel("unit")
    axis.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=4))
    axis.figure.colorbar(image, cax=axis.inset_axes([1.01, 0, 0.012, 1]))
