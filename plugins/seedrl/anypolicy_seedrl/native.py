"""The native route: TensorFlow restores the checkpoint into the network that the user's factory makes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box, Discrete, MultiDiscrete

from anypolicy.native import start_native
from anypolicy.plugin import (
    Agent,
    Checkpoint,
    EnvInfo,
    Request,
    Space,
    UsageError,
    leaves,
)
from anypolicy.readers import bundle_files
from anypolicy_seedrl import distributions, environments
from anypolicy_seedrl.distributions import Distribution
from anypolicy_seedrl.gin import Gin
from anypolicy_seedrl.networks import keras, ppo, r2d2
from anypolicy_seedrl.stored import Stored, read

_SCRIPT = Path(__file__).parent / "child" / "session.py"
_FIRST_LAYERS = "_body/", "_mlp/", "_actor_mlp/", "_actor_net/_ff_mlp/", "_shared/"
_MOST_TRIES = 12


def restore(request: Request, checkpoint: Checkpoint) -> Agent:
    if request.code is None:
        raise UsageError(
            "A SEED RL checkpoint does not name its network. Pass code= with a Python file that defines "
            "create_agent, the factory that the learner was given, or leave out trust_code."
        )
    stored = read(request, checkpoint.path)
    env_id = environments.stored_env_id(request, checkpoint.path.parent) if stored.learner == "PPO" else None
    env = request.environment(env_id)
    distribution, candidates = _distribution(request, env, stored), _observation_spaces(request, env, stored)
    settings = {
        "learner": stored.learner,
        "files": {suffix: str(file) for suffix, file in bundle_files(request.files, stored.prefix).items()},
        "observation_spaces": [_describe(space) for space in candidates],
        "action_space": _describe(distribution.learner_space),
        "bounds": [
            [leaf.low, leaf.high] if isinstance(leaf, Box) else None
            for leaf in leaves(distribution.space).values()
        ],
        "levels": distribution.levels,
        "postprocessor": distribution.postprocessor,
        "deviation": distribution.deviation and asdict(distribution.deviation),
        "epsilon": r2d2.eval_epsilon(request) if stored.learner == "R2D2" else None,
        "carry_over": bool(request.option("carry_over")),
    }
    return start_native(
        request,
        checkpoint,
        _SCRIPT,
        settings,
        observation_space=candidates[0] if len(candidates) == 1 else None,
        action_space=distribution.space,
        environment=environments.recipe(request, env, candidates[0], distribution.space, env_id),
        carry_over=bool(settings["carry_over"]),
    )


def _distribution(request: Request, env: EnvInfo | None, stored: Stored) -> Distribution:
    if stored.learner == "R2D2":
        count = r2d2.action_count(stored)
        return distributions.for_head(request, env, None, Discrete(count) if count else None)
    if stored.learner == "PPO":
        distribution = distributions.for_head(request, env, ppo.head_size(stored))
        return ppo.configured(distribution, request, stored, Gin(request, stored.prefix.parent))
    heads = [*stored.members("_actor_mlp"), *stored.members("_actor_net/_post_mlp"), "_policy_logits"]
    sizes = [keras.kernel_shape(stored, head)[1] for head in heads if f"{head}/kernel" in stored.weights]
    usual = Discrete(sizes[-1]) if sizes and stored.has("_stacks") else None
    return distributions.for_head(request, env, sizes[-1] if sizes else None, usual)


def _observation_spaces(request: Request, env: EnvInfo | None, stored: Stored) -> list[Space]:
    """The space if it is known; else several, of which the child takes the first that the weights fit."""
    if request.observation_space is None and env is not None and environments.shows_raw_screen(env):
        return [environments.screen()]
    kernels = sorted(stored.weights.match(r".*/kernel"), key=lambda name: not name.startswith(_FIRST_LAYERS))
    shapes = [stored.weights.shape(name) for name in kernels]
    if request.observation_space is not None or env is not None or not shapes:
        return [request.space("observation_space", env=env)]
    if any(len(shape) == 4 for shape in shapes):
        return [environments.screen()]
    # A first layer may read several features of each value.
    widths = dict.fromkeys(shape[0] // n for shape in shapes for n in range(1, 9) if shape[0] % n == 0)
    return [environments.vector(width) for width in list(widths)[:_MOST_TRIES]]


def _describe(space: Any) -> dict[str, Any]:
    kind = type(space).__name__
    if kind == "Dict":
        return {"kind": kind, "spaces": {key: _describe(part) for key, part in space.spaces.items()}}
    if kind == "Tuple":
        return {"kind": kind, "spaces": [_describe(part) for part in space.spaces]}
    if isinstance(space, Box):
        return {"kind": "Box", "low": space.low, "high": space.high}
    if isinstance(space, MultiDiscrete):
        return {"kind": kind, "nvec": space.nvec}
    return {"kind": kind, "n": space.n}
