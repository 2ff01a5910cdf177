"""Finding and freezing the observation statistics, which are saved apart from the model."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from anypolicy.plugin import Array, CheckpointError, Files, Request, UsageError, listing, unsupported
from anypolicy.readers import Record, unpickle
from anypolicy_sb3.runs import NUMBERED, stem
from anypolicy_sb3.saved import Saved
from anypolicy_sb3.zoo import Zoo

_CLASS = "stable_baselines3.common.vec_env.vec_normalize.VecNormalize"
_LARGEST_SEARCHED = 2**26  # replay buffers are pickles too


@dataclass(frozen=True)
class Statistics:
    mean: Array
    std: Array
    clip: float
    file: Path


def read(request: Request, saved: Saved, zoo: Zoo) -> Mapping[str | None, Statistics]:
    """The statistics for each key of a Dict observation, or under None for a Box."""
    file = choose(request, saved, zoo)
    if file is None:
        return {}
    request.note(
        f"Using the VecNormalize statistics in {request.fact('vecnormalize', file, 'file')}, frozen."
    )
    with request.files.open(file) as opened:
        wrapper = unpickle(opened, file)
    if not isinstance(wrapper, Record) or "norm_obs" not in wrapper.attributes:
        raise CheckpointError(f"{file} holds no VecNormalize. Pass the file that VecNormalize.save wrote.")
    if wrapper.name != _CLASS:
        raise unsupported(f"{file} holds {wrapper.name}, which may normalise unlike VecNormalize")
    fields = wrapper.attributes
    if not request.fact("norm_obs", bool(fields["norm_obs"]), file):
        return {}
    moments = fields["obs_rms"]
    by_key = {None: moments}
    if isinstance(moments, dict):
        keys = fields.get("norm_obs_keys")
        by_key = {key: moments[key] for key in (moments if keys is None else keys)}
    space = saved.observation_space
    if not set(by_key) <= (set(space.spaces) if isinstance(space, Dict) else {None}):
        raise mismatch(file)
    clip = request.fact("clip_obs", float(fields["clip_obs"]), file)
    return {
        key: Statistics(
            each.attributes["mean"], np.sqrt(each.attributes["var"] + fields["epsilon"]), clip, file
        )
        for key, each in by_key.items()
    }


def mismatch(file: Path) -> UsageError:
    return UsageError(
        f"The statistics in {file} are for other observations than this model's. Pass its own with "
        "vecnormalize=PATH, frame_stack=N if VecFrameStack came after VecNormalize, or "
        "skip_vecnormalize=True if training used none."
    )


def choose(request: Request, saved: Saved, zoo: Zoo) -> Path | None:
    given: Path | None = request.option("vecnormalize")
    if request.option("skip_vecnormalize"):
        if given:
            raise UsageError("vecnormalize= and skip_vecnormalize=True contradict each other. Pass one.")
        return request.fact("vecnormalize", None, "option")
    if given:
        return given
    if saved.is_on_policy and saved.data.get("_last_obs") and not saved.data.get("_last_original_obs"):
        return request.fact("vecnormalize", None, "the model was trained without it")
    found = next(filter(None, _candidates(request.files, saved.path, zoo)), [])
    if len(found) == 1:
        return found[0]
    if found:
        need = f"several files could hold this model's statistics: {listing(found)}"
    elif evidence := _evidence_of_use(request.files, saved, zoo):
        need = f"{evidence} that training used VecNormalize, but its statistics are not beside the model"
    else:
        request.note(
            "Found no VecNormalize statistics, and this model does not record whether training used any. "
            "If it did, pass vecnormalize=PATH."
        )
        return request.fact("vecnormalize", None, "none found")
    about = f"{need}. Pass the file, or skip_vecnormalize=True if observations were not normalised"
    return request.ask("vecnormalize", about, None, assumable=False)


def _candidates(files: Files, model: Path, zoo: Zoo) -> Iterator[list[Path]]:
    """Groups of files, those most surely this model's first."""
    folder, name = model.parent, stem(model)
    if step := NUMBERED.fullmatch(name):
        yield files.match(folder, re.escape(f"{step[1]}_vecnormalize_{step[2]}_steps.pkl"))
        if _series(files, model):  # those of another step would act differently
            return
    for inner in filter(None, [files.find(folder, name), zoo.folder]):
        yield _statistics_in(files, inner)
    others = [stem(file).lower() for file in files.match(folder, r".+\.zip") if file != model]
    beside = [file for file in _statistics_in(files, folder) if not NUMBERED.fullmatch(file.stem)]

    def owner(file: Path) -> str | None:
        """The model whose name is the longest part of this file's."""
        return max(
            (each for each in [name.lower(), *others] if each in file.stem.lower()), key=len, default=None
        )

    yield [file for file in beside if owner(file) == name.lower()]
    yield [file for file in beside if owner(file) is None]


def _statistics_in(files: Files, folder: Path) -> list[Path]:
    """Known by their name, so that a damaged one is reported, or else by the class that they start with."""
    pickles = files.match(folder, r"(?!.*replay_buffer).*\.(pkl|pickle)|vec_?norm\w*")
    return [
        file
        for file in pickles
        if re.search("vec_?norm", file.name, re.IGNORECASE) or _names_class(files, file)
    ]


def _names_class(files: Files, file: Path) -> bool:
    with suppress(CheckpointError), files.check(file, _LARGEST_SEARCHED).open("rb") as opened:
        return b"VecNormalize" in opened.read(128)
    return False


def _series(files: Files, model: Path) -> list[Path]:
    step = NUMBERED.fullmatch(stem(model))
    prefix = re.escape(step[1]) if step else ".*"
    return files.match(model.parent, prefix + r"_vecnormalize_\d+_steps\.pkl")


def _evidence_of_use(files: Files, saved: Saved, zoo: Zoo) -> str | None:
    if "normalize" in zoo.settings:
        return "config.yml shows"
    if saved.data.get("_last_original_obs") and (
        saved.is_on_policy or _last_observation_is_normalised(saved)
    ):
        return "the model shows"
    return "the files of other steps show" if _series(files, saved.path) else None


def _last_observation_is_normalised(saved: Saved) -> bool:
    """An off-policy model keeps a raw observation either way. Its other one may be plainly not raw."""
    space, raw, seen = saved.observation_space, *map(saved.attribute, ["_last_original_obs", "_last_obs"])
    if seen is None:
        return False
    parts = (
        [(space[key], raw[key], seen[key]) for key in seen]
        if isinstance(space, Dict)
        else [(space, raw, seen)]
    )
    return any(
        isinstance(leaf, Box)
        and (one.dtype != other.dtype or (_within(leaf, one) and not _within(leaf, other)))
        for leaf, one, other in parts
    )


def _within(space: Box, batch: Any) -> bool:
    return batch.shape[1:] == space.shape and bool(((space.low <= batch) & (batch <= space.high)).all())
