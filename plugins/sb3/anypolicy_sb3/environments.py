"""The environment of training, as far as the Zoo's files or the caller describe it."""

from anypolicy.plugin import EnvInfo, EnvRecipe, Request, Wrapper, listing
from anypolicy_sb3.zoo import Zoo

_ATARI_WRAPPER = (
    Wrapper("noop_start", {"low": 1, "high": 30}),
    Wrapper("frame_skip", {"repeat": 4, "pool": 2}),
    Wrapper("serve", {"fire": [1, 2], "on_lives": "restart"}),
    Wrapper("grey"),
    Wrapper("resize", {"height": 84, "width": 84, "method": "area"}),
)


def read(request: Request, zoo: Zoo) -> tuple[EnvRecipe, EnvInfo | None]:
    if changes := zoo.changes_to_environment:
        request.note(
            f"Training set {listing(changes)} (see {zoo.folder}). Pass an environment that has the same."
        )
    wrappers = _ATARI_WRAPPER if uses_atari_wrapper(request, zoo) else ()
    return EnvRecipe(zoo.env_id, wrappers=wrappers), request.environment(zoo.env_id)


def uses_atari_wrapper(request: Request, zoo: Zoo) -> bool:
    return bool(request.option("atari_wrapper", zoo.uses_atari_wrapper))
