"""The native route: the real Stable-Baselines3 runs a policy that has code of the user's own."""

from pathlib import Path

from anypolicy.native import start_native
from anypolicy.plugin import Agent, Checkpoint, Request, UsageError
from anypolicy_sb3 import environments, observations, saved, vecnormalize, zoo

_SCRIPT = Path(__file__).parent / "child" / "session.py"


def restore(request: Request, checkpoint: Checkpoint) -> Agent:
    if checkpoint.path.is_dir():
        raise UsageError(f"Stable-Baselines3 cannot load the unzipped {checkpoint.path}. Pass the zip.")
    model, run = saved.read(request.files, checkpoint.path), zoo.read(request.files, checkpoint.path)
    recipe, env = environments.read(request, run)
    statistics = vecnormalize.choose(request, model, run)
    inputs = observations.read(request, model, run, env, {})
    if any(part.frames > 1 for part in inputs.parts.values()):
        raise UsageError("The native route does not stack frames. Pass an env= that shows the whole stack.")
    settings = {
        "vecnormalize": statistics and str(request.files.check(statistics)),
        "on_policy": model.is_on_policy,
    }
    return start_native(
        request,
        checkpoint,
        _SCRIPT,
        settings,
        observation_space=inputs.space,
        action_space=model.action_space,
        environment=recipe,
    )
