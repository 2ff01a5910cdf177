"""Our runners, provided through the hook that anyone's would use."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from anypolicy.hookspecs import hookimpl

if TYPE_CHECKING:
    from anypolicy.running.episodes import Runner


@hookimpl
def anypolicy_runner(name: str, settings: Mapping[str, Any]) -> "Runner | None":
    from anypolicy.running.cluster import RayRunner
    from anypolicy.running.local import LocalRunner
    from anypolicy.running.processes import AutoRunner, ProcessRunner

    runners: dict[str, Runner] = {
        "local": LocalRunner(),
        "processes": ProcessRunner(settings.get("workers")),
        "auto": AutoRunner(),
        "ray": RayRunner(settings.get("address"), settings.get("workers")),
    }
    return runners.get(name)
