"""Where every random number comes from."""

from numbers import Integral

import numpy as np

from anypolicy.errors import UsageError

SEED_RANGE = 2**31  # old environments take nothing larger
_GOLDEN_STRIDE = 1_327_217_885  # SEED_RANGE over the golden ratio, whose multiples lie furthest apart


def episode_seed(seed: int, index: int) -> int:
    """Seeds up to 1,000 start their runs of episodes at least 900,000 apart."""
    return (seed * _GOLDEN_STRIDE + index) % SEED_RANGE


def checked_seed(seed: int | None) -> int:
    """The seed itself, or a fresh one for None."""
    if seed is None:
        return int(np.random.default_rng().integers(SEED_RANGE))
    if not isinstance(seed, Integral) or seed < 0:
        raise UsageError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def noise_generator(seed: int) -> "np.random.Generator":
    """A stream apart from the one that an environment derives from the same seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
