"""The one episode loop."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

import numpy as np

from anypolicy.errors import EpisodeError
from anypolicy.running.episodes import Episode, Job, Moment, Observer
from anypolicy.running.lanes import Lanes
from anypolicy.seeds import noise_generator
from anypolicy.spaces import Array, join
from anypolicy.stepper import Stepper

_NOISE_BLOCK = 32


def play(job: Job, lanes: Lanes, observers: Sequence[Observer] = ()) -> Iterator[Episode]:
    """Step all lanes together until their tasks run out, yielding episodes as they end."""
    batch = _Batch(job, len(lanes.tasks))
    ended = list(range(len(lanes.tasks)))
    while True:
        begun = lanes.refill(ended)
        if begun:
            batch.begin(begun, lanes.tasks)
        if restarted := lanes.restarted():
            batch.restart(restarted)
        if ended and (kept := lanes.narrow()) is not None:
            if not kept:
                return
            batch.narrow(kept)
        lanes.show(batch.observations)
        batch.decide(lanes, observers)
        rewards, ended = lanes.step(batch.actions)
        batch.collect(rewards)
        capped = batch.overdue(ended) if job.max_steps else ()
        if ended or capped:
            ended += capped
            for episode in batch.finish(ended, capped, lanes.tasks):
                for observer in observers:
                    observer.on_episode(episode)
                yield episode


class _Batch:
    """The agent's side of the loop: a row of state, noise and bookkeeping for each lane."""

    def __init__(self, job: Job, size: int) -> None:
        self.job, self.spec, self.tick = job, job.agent.state_spec, 0
        self.totals, self.rewards = np.zeros(size), np.zeros(size)
        self.began, self.reset_at = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self._use(Stepper(job.agent, size, job.deterministic))
        # Drawing an episode's noise in blocks gives the same numbers as drawing it step by step.
        self.noise = np.zeros((size, _NOISE_BLOCK, 0 if job.deterministic else job.agent.noise_size or 0))
        self.generators: list[Any] = [None] * size

    def _use(self, stepper: Stepper) -> None:
        self.stepper = stepper
        self.observations, self.actions = list(stepper.observations.values()), list(stepper.actions.values())

    def begin(self, rows: list[int], tasks: Sequence[Any]) -> None:
        self.totals[rows], self.began[rows] = 0, self.tick
        self.restart(rows)
        for row in rows if self.noise.size else ():
            self.generators[row] = noise_generator(tasks[row].seed)
            if used := self.tick % _NOISE_BLOCK:
                self.generators[row].standard_normal(out=self.noise[row, used:])

    def restart(self, rows: list[int]) -> None:
        self.reset_at[rows] = self.tick
        self.spec.reset(self.stepper.state, rows)
        if self.spec.reward != "keep":
            self.rewards[rows] = 0

    def narrow(self, rows: list[int]) -> None:
        self._use(self.stepper.narrowed(rows))
        self.totals, self.rewards, self.noise = self.totals[rows], self.rewards[rows], self.noise[rows]
        self.began, self.reset_at = self.began[rows], self.reset_at[rows]
        self.generators = [self.generators[row] for row in rows]

    def decide(self, lanes: Any, observers: Sequence[Observer]) -> None:
        stepper = self.stepper
        if self.spec.reward:
            stepper.rewards[:] = self.rewards
        if stepper.noise is not None:
            self._draw(stepper.noise)
        if observers:
            stepper.step()
            for row in range(stepper.size):
                moment = self._moment(row, lanes)
                for observer in observers:
                    observer.on_step(moment)
        else:
            stepper.act()
        self.tick += 1

    def _draw(self, target: Array) -> None:
        used = self.tick % _NOISE_BLOCK
        for generator, block in zip(self.generators, self.noise, strict=True) if not used else ():
            if generator is not None:
                generator.standard_normal(out=block)
        target[:] = self.noise[:, used]

    def _moment(self, row: int, lanes: Any) -> Moment:
        agent, stepper = self.job.agent, self.stepper
        return Moment(
            lanes.tasks[row],
            lanes.envs[row],
            bool(self.reset_at[row] == self.tick),
            join(agent.observation_space, [values[row] for values in self.observations]),
            float(self.rewards[row]),
            join(agent.action_space, [values[row] for values in self.actions]),
            {name: values[row] for name, values in stepper.outputs.items()},
            {name: values[row] for name, values in stepper.state.items()},
        )

    def collect(self, rewards: Any) -> None:
        try:
            self.rewards[:] = rewards
        except (ValueError, TypeError):
            try:  # some environments wrap the number in an array
                self.rewards[:] = [np.asarray(reward).item() for reward in rewards]
            except (ValueError, TypeError):
                raise EpisodeError(
                    f"A reward must be one number; the environment gave {rewards[0]!r}."
                ) from None
        self.totals += self.rewards

    def overdue(self, ended: Sequence[int]) -> list[int]:
        rows = np.flatnonzero(self.began <= self.tick - (self.job.max_steps or 0))
        return [row for row in rows.tolist() if row not in ended]

    def finish(self, rows: list[int], capped: Sequence[int], tasks: Sequence[Any]) -> list[Episode]:
        totals, lengths = self.totals[rows].tolist(), (self.tick - self.began[rows]).tolist()
        episodes = [
            Episode(tasks[row].number, tasks[row].seed, total, length, row in capped)
            for row, total, length in zip(rows, totals, lengths, strict=True)
        ]
        for episode in episodes:
            if not isfinite(episode.total_reward):
                raise EpisodeError(
                    f"The environment gave a NaN or infinite reward in episode {episode.number} "
                    f"(seed {episode.seed})."
                )
        return episodes
