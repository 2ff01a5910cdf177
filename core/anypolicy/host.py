"""Finding plugins and calling their hooks."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from anypolicy import hookspecs
from anypolicy.errors import UsageError, unknown_name


class Host:
    """The plugins of one process. One that fails to import is remembered, and stops no other."""

    def __init__(self) -> None:
        self.manager = pluggy.PluginManager("anypolicy")
        self.manager.add_hookspecs(hookspecs)
        self.entry_points = {point.name: point for point in entry_points(group="anypolicy")}
        self.failures: dict[str, str] = {}
        for name, point in self.entry_points.items():
            try:
                self.manager.register(point.load(), name)
            except Exception as error:
                self.failures[name] = f"{type(error).__name__}: {error}"
                if self.manager.has_plugin(name):
                    self.manager.unregister(name=name)

    @property
    def backends(self) -> list[str]:
        return sorted(each.plugin_name for each in self.manager.hook.anypolicy_load.get_hookimpls())

    def check_backend(self, name: str) -> None:
        if name in self.failures:
            raise UsageError(f"The plugin {name!r} failed to import ({self.failures[name]}). Reinstall it.")
        if name not in self.backends:
            raise unknown_name("backend", name, self.backends)

    def call(self, backend: str, hook: str, **arguments: Any) -> Any:
        """One plugin's answer, or None if it lacks the hook."""
        for each in getattr(self.manager.hook, f"anypolicy_{hook}").get_hookimpls():
            if each.plugin_name == backend:
                return each.function(*(arguments[name] for name in each.argnames))
        return None


@cache
def host() -> Host:
    return Host()
