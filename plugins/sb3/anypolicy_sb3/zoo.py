"""What RL Baselines3 Zoo writes beside a model: `<env>/args.yml` and `<env>/config.yml`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from anypolicy.plugin import CheckpointError, Files
from anypolicy_sb3.runs import stem

_UNSET: tuple[Any, ...] = ("", "null", "~", "None", "false", "False", [], {})
_WRAPPER_KEYS = "env_wrapper", "vec_env_wrapper"
_ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"


@dataclass(frozen=True)
class Zoo:
    folder: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Those of both files that are set. Each scalar is text."""

    @property
    def uses_atari_wrapper(self) -> bool:
        return self.settings.get("env_wrapper") in (_ATARI_WRAPPER, [_ATARI_WRAPPER])

    @property
    def changes_to_environment(self) -> list[str]:
        """The settings by which training's environment differs from the one that we would make."""
        followed = "env_wrapper" if self.uses_atari_wrapper else None
        return [key for key in (*_WRAPPER_KEYS, "env_kwargs") if key in self.settings and key != followed]

    @property
    def env_id(self) -> str | None:
        name = self.settings.get("env")
        return name if isinstance(name, str) and not self.changes_to_environment else None


def read(files: Files, model: Path) -> Zoo:
    """The final model is named like the folder; checkpoints and the best model lie beside it."""
    folders = [folder for folder in files.folders(model.parent) if files.find(folder, "args.yml")]
    own = [folder for folder in folders if folder.name.lower() == stem(model).lower()]
    if not own and not (len(folders) == 1 and stem(model).lower().startswith(("best_model", "rl_model_"))):
        return Zoo()
    folder = (own or folders)[0]
    settings: dict[str, Any] = {}
    for file in files.match(folder, r"(args|config)\.yml"):
        try:
            # The Zoo dumps an OrderedDict as a call. BaseLoader ignores the tag and keeps the argument.
            tree = yaml.load(files.text(file), yaml.BaseLoader)
            pairs = dict(tree[0] if isinstance(tree, list) else tree)
        except (yaml.YAMLError, ValueError, TypeError, IndexError) as error:
            raise CheckpointError(f"{file} is damaged ({str(error)[:200]}). Copy it again.") from error
        settings |= {key: value for key, value in pairs.items() if value not in _UNSET}
    return Zoo(folder, settings)
