import json
import tracemalloc

import imageio_ffmpeg
import numpy as np
import pytest
from matplotlib.image import imread

import anypolicy
from support import case
from toys import Countdown, Scripted, recurrent

EXAMPLE = case("rllib2.61-ppo-cartpole-small")


def test_a_recording_holds_the_evaluations_episodes(tmp_path):
    agent = recurrent(taps=["lstm"])
    played = anypolicy.record(agent, "CartPole-v1", tmp_path / "r.npz", episodes=3, seed=5)
    assert played == anypolicy.evaluate(agent, "CartPole-v1", episodes=3, seed=5).episodes
    stored, lengths = np.load(tmp_path / "r.npz"), [each.length for each in played]
    assert stored["format_version"] == 1 and json.loads(stored["metadata"].item())["env"] == "CartPole-v1"
    assert np.bincount(stored["episode"]).tolist() == stored["episodes/length"].tolist() == lengths
    assert np.flatnonzero(stored["episode_start"]).tolist() == [0, *np.cumsum(lengths)[:-1]]
    assert np.array_equal(stored["reward"], ~stored["episode_start"])
    assert np.array_equal(stored["output/lstm"], stored["state/lstm/h"])
    assert np.array_equal(stored["action"], stored["output/logits"].argmax(1))


def test_the_worst_sampled_episode_is_recorded_from_its_seed_and_verifies(tmp_path, cli):
    worst = anypolicy.evaluate(EXAMPLE.load(), episodes=20, deterministic=False).worst
    file = tmp_path / "worst.npz"
    printed = cli(
        "record", EXAMPLE.checkpoint, "--seed", worst.seed, "--sample", "--episodes", 2, "-o", file, "--json"
    )
    assert json.loads(printed.out)["episodes"][0]["total_reward"] == worst.total_reward < 500
    assert cli("verify", EXAMPLE.checkpoint, "--against", file).status == 0
    stored = dict(np.load(file))
    stored["action"][7] ^= 1
    np.savez(file, **stored)
    failed = cli("verify", EXAMPLE.checkpoint, "--against", file)
    assert failed.status == 1 and "step 7, in action" in failed.out


def test_memory_does_not_grow_with_the_steps(tmp_path):
    peaks = []
    for episodes in (1, 10, 40):
        tracemalloc.start()
        anypolicy.record(Scripted(), lambda: Countdown(600), tmp_path / f"{episodes}.npz", episodes=episodes)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 150_000


@pytest.mark.parametrize("suffix", [".mp4", ".GIF"])
def test_a_video_has_a_frame_for_each_step(tmp_path, suffix):
    (episode,) = anypolicy.record(Scripted(), video=tmp_path / f"v{suffix}", max_steps=12)
    frames = imageio_ffmpeg.read_frames(str(tmp_path / f"v{suffix}"))
    assert next(frames)["size"] == (600, 400) and len(list(frames)) == episode.length == 12


def test_a_plot_has_a_panel_for_each_series(tmp_path):
    anypolicy.record(recurrent(), "CartPole-v1", plot=tmp_path / "five.png")
    anypolicy.record(Scripted(), plot=tmp_path / "three.png")
    assert len(imread(tmp_path / "five.png")) - len(imread(tmp_path / "three.png")) == 2 * 187


def test_a_failed_recording_leaves_the_earlier_file(tmp_path):
    (file := tmp_path / "r.npz").write_text("earlier")
    with pytest.raises(anypolicy.AnyPolicyError, match="ZeroDivisionError"):
        anypolicy.record(Scripted(), lambda: Countdown(hook=lambda _: 1 / 0), file, overwrite=True)
    with pytest.raises(anypolicy.AnyPolicyError, match="render_mode"):
        anypolicy.record(Scripted(), Countdown, file, video=tmp_path / "v.mp4", overwrite=True)
    assert file.read_text() == "earlier" and list(tmp_path.iterdir()) == [file]
