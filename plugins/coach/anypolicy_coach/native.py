"""Starting the real Coach on the user's preset."""

from pathlib import Path

from anypolicy.native import start_native
from anypolicy.plugin import Agent, Checkpoint, EnvRecipe, Request, UsageError
from anypolicy.readers import bundle_files
from anypolicy_coach import environment
from anypolicy_coach.checkpoints import statistics_files
from anypolicy_coach.dump import read_dump

_SCRIPT = Path(__file__).parent / "child" / "session.py"


def load_native(request: Request, checkpoint: Checkpoint) -> Agent:
    if request.code is None:
        raise UsageError(
            "Coach rebuilds an agent from its preset, which no checkpoint holds. Pass code= (--code) with "
            "the Python file that defines graph_manager."
        )
    prefix = checkpoint.path
    files = {f".{suffix}": path for suffix, path in bundle_files(request.files, prefix).items()}
    files |= {end: request.files.check(path) for end, path in statistics_files(request.files, prefix).items()}
    dump, recipe, wrapped = read_dump(request, prefix), EnvRecipe(), {}
    if dump:
        chains = environment.dumped_filters(dump)
        wrapped = {key: environment.picture_filters(chain) for key, chain in chains.items()}
        env = request.environment(environment.level_of(dump))
        recipe = environment.make_recipe(dump, env, wrapped, plain=set(chains) <= {"observation"})
    level = dump.env.get("level") if dump else None
    settings = {
        "files": {suffix: str(path) for suffix, path in files.items()},
        "has_dump": dump is not None,
        "level": level.get("selected_level") if isinstance(level, dict) else None,
        "applied": [[each.stage, each.key, each.name] for chain in wrapped.values() for each in chain],
    }
    return start_native(request, checkpoint, _SCRIPT, settings, environment=recipe)
