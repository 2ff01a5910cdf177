import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

from anypolicy import AnyPolicyError, evaluate, run_episode
from anypolicy.seeds import episode_seed
from toys import Countdown, Scripted, recurrent

AGENT = recurrent()


@pytest.mark.parametrize("deterministic", [True, False])
def test_returns_do_not_depend_on_width_or_workers(deterministic):
    def play(env="CartPole-v1", **settings):
        return evaluate(AGENT, env, episodes=40, seed=3, deterministic=deterministic, **settings)

    result = play()
    assert len(set(result.returns)) > 10
    others = [play(batch_size=1), play(batch_size=7), play(workers=2), play(workers="auto")]
    others += [play(gymnasium.make("CartPole-v1")), play(lambda: gymnasium.make("CartPole-v1"), workers=3)]
    assert all(other.episodes == result.episodes for other in others)
    alone = run_episode(AGENT, "CartPole-v1", seed=result.worst.seed, deterministic=deterministic)
    assert alone.total_reward == result.returns.min()


@given(st.integers(1, 60), st.integers(1, 20), st.integers(0, 2**40))
def test_each_episode_is_the_one_that_its_seed_gives(episodes, width, seed):
    result = evaluate(Scripted(), Countdown, episodes=episodes, seed=seed, batch_size=width)
    wanted = [np.random.default_rng(each).integers(1, 21) for each in result.seeds]
    assert result.lengths.tolist() == result.returns.tolist() == wanted
    assert result.seeds[0] == seed


def test_nearby_seeds_share_no_episodes():
    seeds = [episode_seed(seed, number) for seed in range(20) for number in range(5000)]
    assert len(set(seeds)) == len(seeds)


def test_max_steps_caps_only_longer_episodes():
    free, capped = (evaluate(Scripted(), Countdown, max_steps=most) for most in (None, 8))
    assert np.array_equal(capped.lengths, np.minimum(free.lengths, 8))
    assert np.array_equal(capped.table["capped"], free.lengths > 8)


def test_carry_over_plays_one_chain():
    chained, fresh = (
        evaluate(recurrent(rule), "CartPole-v1", episodes=30, workers=2) for rule in ("keep", "clear")
    )
    assert not chained.replayable and chained.returns[0] == fresh.returns[0]
    assert not np.array_equal(chained.returns, fresh.returns)


def test_a_factory_that_hands_out_one_instance_is_not_batched():
    only = Countdown()
    assert evaluate(Scripted(), lambda: only).episodes == evaluate(Scripted(), Countdown).episodes


def test_the_callers_instance_stays_open():
    evaluate(Scripted(), env := Countdown(), episodes=2)
    assert not env.closed


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("fault", ["raise", "observation", "reward"])
def test_an_environments_fault_names_the_episode_and_seed(fault, workers):
    seed = episode_seed(0, 5)

    def hook(env):
        if env.seed_given == seed:
            env.left = max(env.left, 2) if fault != "reward" else env.left
            setattr(env, fault, getattr(env, fault) * np.nan)

    with pytest.raises(AnyPolicyError, match=rf"episode 5 \(seed {seed}\)"):
        evaluate(Scripted(), lambda: Countdown(hook=hook), episodes=9, workers=workers)


def test_a_killed_workers_episodes_run_again(tmp_path):
    def die_once(env):
        if env.seed_given == episode_seed(0, 31) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    result = evaluate(Scripted(), lambda: Countdown(hook=die_once), episodes=40, workers=2, batch_size=2)
    assert (tmp_path / "died").exists()
    assert result.episodes == evaluate(Scripted(), Countdown, episodes=40).episodes


def test_a_worker_that_always_dies_ends_the_evaluation():
    with pytest.raises(AnyPolicyError, match="died 3 times"):
        evaluate(Scripted(), lambda: Countdown(hook=lambda _: os._exit(3)), episodes=2, workers=2)


NOTEBOOK = """
import os, sys, time, gymnasium, anypolicy, toys
class Slow(toys.Countdown):
    def step(self, action):
        open(os.path.join(folder, str(os.getpid())), "w").close()
        time.sleep(0.002)
        return super().step(action)
folder = sys.argv[1]
gymnasium.register("Slow-v0", Slow)
result = anypolicy.evaluate(toys.Scripted(), lambda: gymnasium.make("Slow-v0"), episodes=5000, workers=2,
                            batch_size=1, on_episode=lambda episode: print("done", flush=True))
print(result.partial, len(result), (result.returns == result.lengths).all())
"""


def test_ctrl_c_stops_the_workers_and_keeps_finished_episodes(tmp_path):
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen(
        [sys.executable, "-c", NOTEBOOK, tmp_path], env=env, stdout=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.readline() == "done\n"
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        partial, count, whole = run.stdout.read().splitlines()[-1].split()
    assert (partial, whole) == ("True", "True") and 0 < int(count) < 5000
    for worker in tmp_path.iterdir():
        with pytest.raises(ProcessLookupError):
            os.kill(int(worker.name), 0)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_vector_lane_plays_its_fixed_share(mode):
    env = SyncVectorEnv([lambda: Countdown(2), lambda: Countdown(200)], autoreset_mode=mode)
    result = evaluate(Scripted(), env, episodes=21, seed=4)
    quick, slow = np.random.default_rng(4), np.random.default_rng(5)
    assert result.returns[0::2].tolist() == [quick.integers(1, 3) for _ in range(11)]
    assert result.lengths[1::2].tolist() == [slow.integers(1, 201) for _ in range(10)]


def test_the_native_vector_repeats_and_scores_as_separate_copies_do():
    first, again = (
        evaluate(AGENT, "CartPole-v1", episodes=600, vectorized=True, batch_size=64) for _ in range(2)
    )
    assert first.episodes == again.episodes and not first.replayable
    separate = evaluate(AGENT, "CartPole-v1", episodes=600)
    assert abs(first.mean - separate.mean) < 4 * separate.std * (2 / 600) ** 0.5


def test_vector_lanes_reset_the_agents_state():
    env = SyncVectorEnv([lambda: gymnasium.make("CartPole-v1")])
    both = evaluate(AGENT, env, episodes=2, seed=1)
    single = gymnasium.make("CartPole-v1")
    assert run_episode(AGENT, single, seed=1).length == both.lengths[0]

    class Unseeded(gymnasium.Wrapper):
        def reset(self, **_):
            return self.env.reset()

    assert run_episode(AGENT, Unseeded(single)).length == both.lengths[1]


@pytest.mark.parametrize(
    "settings", [{"episodes": 0}, {"episodes": 2.5}, {"workers": -1}, {"seed": -1}, {"max_steps": 0}]
)
def test_senseless_counts_are_refused(settings):
    with pytest.raises(AnyPolicyError, match=next(iter(settings))):
        evaluate(AGENT, "CartPole-v1", **settings)
