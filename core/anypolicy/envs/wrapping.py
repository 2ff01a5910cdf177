"""Applying a recipe's wrappers, once."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import gymnasium

from anypolicy.envs import atari, pictures
from anypolicy.envs.recipe import RESTART, EnvRecipe, Restart, Wrapper
from anypolicy.errors import MissingFactsError, UsageError, listing, unknown_name
from anypolicy.spaces import Space, fits, summary

Env: TypeAlias = gymnasium.Env[Any, Any]

WRAPPERS: dict[str, Callable[..., Env]] = {**atari.WRAPPERS, **pictures.WRAPPERS}


class Preprocessed(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The outermost of our wrappers, by which a preprocessed environment is known."""

    def __init__(self, env: Env, bare: Env, steps: Sequence[Wrapper]) -> None:
        super().__init__(env)
        self.bare, self.steps = bare, [str(step) for step in steps]

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if info.get(RESTART):
            observation = observation.view(Restart)
        return observation, reward, terminated, truncated, info


def preprocessing_of(env: Env) -> Preprocessed | None:
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, Preprocessed):
        env = env.env
    return env if isinstance(env, Preprocessed) else None


def preprocess(bare: Env, recipe: EnvRecipe, wanted: Space) -> Env:
    """Wrap an environment, unless we or its owner already have."""
    if done := preprocessing_of(bare):
        if done.steps != [str(step) for step in recipe.wrappers]:
            raise UsageError(
                f"This environment has another agent's preprocessing ({listing(done.steps)}). Pass it bare."
            )
        return bare
    reshapes = any(step.name in pictures.WRAPPERS for step in recipe.wrappers)
    if not (recipe.wrappers or recipe.missing) or (reshapes and fits(wanted, bare.observation_space)):
        return bare
    if recipe.missing:
        raise MissingFactsError(recipe.missing)
    env = bare
    for step in recipe.wrappers:
        if step.name not in WRAPPERS:
            raise unknown_name("preprocessing step", step.name, WRAPPERS)
        try:
            env = WRAPPERS[step.name](env, **step.settings)
        except (ValueError, TypeError, AttributeError) as error:
            raise UsageError(
                f"This agent reads {summary(wanted)}, and its preprocessing step {step} does not apply to an "
                f"environment that shows {summary(bare.observation_space)} ({error}). Pass the environment "
                "that it was trained on, either bare or fully preprocessed."
            ) from error
    return Preprocessed(env, bare, recipe.wrappers)
