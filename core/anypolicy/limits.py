"""Limits on input, far above what real checkpoints hold."""

from anypolicy.errors import CheckpointError

MAX_FILE_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 2**28
MAX_UNPACKED_BYTES = 2**30
"""Of one compressed member or packed array. Uncompressed members count as files."""
MAX_NESTING = 100
MAX_ITEMS = 5_000_000
"""Objects in one pickle, with shared ones counted each time they are reached."""
MAX_SPACE_SIZE = 50_000_000
MAX_STATE_SIZE = 50_000_000
MAX_GRAPH_NODES = 20_000
MAX_EPISODES = 100_000_000
MAX_CACHE_BYTES = 2 * 2**30


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise CheckpointError(
            f"Found {amount:,} {what}, past the limit of {limit:,}. The file is damaged or is no checkpoint."
        )
