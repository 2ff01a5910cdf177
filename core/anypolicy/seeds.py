"""Where every random number comes from."""

from numbers import Integral

import numpy as np

from anypolicy.errors import UsageError

SEED_RANGE = 2**31  # old environments take nothing larger
# Every seed walks the same cycle of all seeds. Multiples of the golden ratio lie furthest apart, so
# with its inverse as the stride, nearby seeds enter the cycle at distant places.
_STRIDE = pow(1_327_217_885, -1, SEED_RANGE)


def episode_seed(seed: int, number: int) -> int:
    """Episode 0 has the seed itself. Seeds within 1,000 of each other share none of 900,000 episodes."""
    return seed - seed % SEED_RANGE + (seed + number * _STRIDE) % SEED_RANGE


def checked_seed(seed: int | None) -> int:
    """The seed itself, or a fresh one for None."""
    if seed is None:
        return int(np.random.default_rng().integers(SEED_RANGE))
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise UsageError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def noise_generator(seed: int) -> "np.random.Generator":
    """A stream apart from the one that an environment derives from the same seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
