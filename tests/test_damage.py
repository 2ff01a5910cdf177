"""Truncated and corrupted files load, or raise our own error. ANYPOLICY_DAMAGE sets the tries per file."""

import os
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anypolicy
from anypolicy.checks.inputs import each_mode
from support import LAYOUTS, case, files_read
from toys import recurrent

TRIES = int(os.environ.get("ANYPOLICY_DAMAGE", "12"))


@st.composite
def damaged(draw, content):
    # Structure sits mostly at a file's ends, and a uniform draw would mostly hit weights.
    random = draw(st.randoms(use_true_random=True))
    near = min(len(content), 600)
    at = random.choice(
        [random.randrange(len(content)), random.randrange(near), len(content) - 1 - random.randrange(near)]
    )
    length = random.choice([1, 1, 2, 8, 200])
    middle = random.choice(
        [
            None,
            b"",
            bytes(length),
            b"\xff" * length,
            random.randbytes(length),
            bytes([content[at] ^ 1 << random.randrange(8)]),
        ]
    )
    return content[:at] if middle is None else content[:at] + middle + content[at + (len(middle) or length) :]


def try_damage(file, use, outcomes):
    content = file.read_bytes()

    @settings(max_examples=TRIES)
    @given(damaged(content))
    def check(changed):
        file.write_bytes(changed)
        try:
            use()
            outcomes["read"] += 1
        except anypolicy.AnyPolicyError as error:
            outcomes[type(error).__name__] += 1

    check()
    file.write_bytes(content)


def act(agent):
    for inputs in each_mode(agent):
        inputs.step(agent)


@pytest.fixture
def outcomes(record_property, empty_cache):
    yield (counted := Counter())
    record_property("outcomes", dict(counted))


OTHER_KINDS_OF_FILE = [
    "rllib2.61-ppo-msgpack",
    "rllib2.2-ppo-tf-lstm-filter",
    "coach1.0-clippedppo-cartpole-normalized",
    "seedrl-ppo-continuous",
    "sb3-1.6-ppo-shared-net",
]


@pytest.mark.parametrize("case", [*LAYOUTS, *map(case, OTHER_KINDS_OF_FILE)], ids=str)
def test_each_file_of_a_checkpoint(case, tmp_path, outcomes):
    copy = case.copy(tmp_path)
    for file in files_read(copy):
        try_damage(file, lambda: act(copy.load()), outcomes)
    assert outcomes["CheckpointError"]


def test_an_export(tmp_path, outcomes):
    file = anypolicy.export(recurrent(), tmp_path / "policy.onnx")
    try_damage(file, lambda: act(anypolicy.load(file)), outcomes)
    assert outcomes["CheckpointError"]


@pytest.mark.parametrize("name", ["steps.npz", "policy.onnx"])
def test_a_file_to_verify_against(name, tmp_path, outcomes):
    example = case("rllib2.61-ppo-cartpole-small")
    anypolicy.record(example.load(), output=tmp_path / "steps.npz", max_steps=20)
    anypolicy.export(example.load(), tmp_path / "policy.onnx")
    try_damage(
        tmp_path / name, lambda: anypolicy.verify(example.checkpoint, tmp_path / name, max_steps=5), outcomes
    )
    assert outcomes["CheckpointError"]


def test_a_keras_export(tmp_path, outcomes):
    copy = case("rllib1.1-ppo-keras").copy(tmp_path)
    file = copy.folder / "exported-right.h5"
    try_damage(file, lambda: anypolicy.verify(copy.checkpoint, file), outcomes)
    assert outcomes["CheckpointError"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "result.json",
            "".join(f'{{"training_iteration": {i}, "episode_reward_mean": 9.5}}\n' for i in range(30)),
        ),
        (
            "progress.csv",
            "training_iteration,episode_reward_mean\n" + "".join(f"{i},9.5\n" for i in range(30)),
        ),
    ],
    ids=["json", "csv"],
)
def test_a_log(name, text, tmp_path, outcomes):
    run = case("rllib1.13-ppo-cartpole-solved").copy(tmp_path).folder / "run"
    (run / name).write_text(text)
    assert anypolicy.inspect(run)["checkpoints"][0]["score"] == 9.5
    try_damage(run / name, lambda: anypolicy.inspect(run), outcomes)
    assert outcomes["read"]
