"""Whatever changes actions and is the user's own code."""

import re
from collections.abc import Iterator

from anypolicy.plugin import listing, unsupported
from anypolicy_rllib.reading import SavedPolicy
from anypolicy_rllib.reading.formats import as_dict, class_name

_RAY = r"ray\.rllib\.[\w.]+\."
_POLICIES = "PPO|APPO|AsyncPPO|A[23]C|PG|VTrace|Impala|IMPALA|MARWIL|DQN|SimpleQ|R2D2|SAC|CQL|DDPG"
_MODULES = "PPO|APPO|IMPALA|BC|MARWIL|DQN|DQNRainbow|SAC|CQL"
_STOCK_CLASSES = {
    # Policies that were built by a function are pickled by value, without a module.
    "policy": rf"({_RAY})?({_POLICIES})(TF[12]?|Torch)Policy(_eager|_traced)*",
    "module": rf"{_RAY}(Default)?({_MODULES})(Torch|Tf)RLModule",
    "catalog": rf"{_RAY}({_MODULES})Catalog",
    "filter": rf"{_RAY}(NoFilter|MeanStdFilter)",
}
_MODEL_CONFIGS = ("model", "policy_model", "policy_model_config")
_CUSTOM_KEYS = ("custom_model", "custom_preprocessor", "custom_action_dist")


def refuse_user_code(saved: SavedPolicy) -> None:
    """Connectors are refused where they are lowered."""
    if found := [*_user_code(saved), *saved.obstacles]:
        raise unsupported(listing(found))


def _user_code(saved: SavedPolicy) -> Iterator[str]:
    config = saved.config
    for role, name in saved.classes.items():
        if not re.fullmatch(_STOCK_CLASSES[role], name):
            yield f"it uses the {role} class {name}, which is not a stock one that we rebuild"
    for section in _MODEL_CONFIGS:
        model = as_dict(config.get(section))
        yield from (f"it sets {key} to {class_name(model[key])}" for key in _CUSTOM_KEYS if model.get(key))
        if model.get("_use_default_native_models") is True:
            yield "it sets _use_default_native_models"
        if isinstance(frames := model.get("num_framestacks"), int) and frames > 1:
            yield f"it sets num_framestacks to {frames}"
    if function := config.get("observation_fn") or as_dict(config.get("multiagent")).get("observation_fn"):
        yield f"it sets observation_fn to {class_name(function)}"
    runner = config.get("env_runner_cls")
    if runner and "ray.rllib." not in class_name(runner):
        yield f"it sets env_runner_cls to {class_name(runner)}"
    if config.get("_use_beta_distribution"):
        yield "it sets _use_beta_distribution"
