"""Accounting for the policy's class and each of its `policy_kwargs`."""

import re
from typing import Any

from anypolicy.plugin import Request, listing, unsupported
from anypolicy.readers import Record
from anypolicy_sb3.saved import Saved

_FAMILIES = {
    r"stable_baselines3\.common\.policies\.(MultiInput)?ActorCritic(Cnn)?Policy": "actor-critic",
    r"stable_baselines3\.ppo\.policies\.(PPO|Cnn)Policy": "actor-critic",  # before 0.7
    r"sb3_contrib\.common\.recurrent\.policies\.Recurrent\w+Policy": "actor-critic",
    r"stable_baselines3\.dqn\.policies\.(DQN|Cnn|MultiInput)Policy": "DQN",
    r"stable_baselines3\.sac\.policies\.(SAC|Cnn|MultiInput)Policy": "SAC",
    r"sb3_contrib\.tqc\.policies\.(TQC|Cnn|MultiInput)Policy": "SAC",
    r"stable_baselines3\.td3\.policies\.(TD3|Cnn|MultiInput)Policy": "TD3",
}
_STOCK_EXTRACTOR = (
    r"stable_baselines3\.common\.(torch_layers|policies)\.(FlattenExtractor|NatureCNN|CombinedExtractor)"
)
_STOCK_ACTIVATION = r"torch\.nn\.modules\.(activation\.\w+|linear\.Identity)"

_READ = "activation_fn clip_mean features_extractor_class normalize_images squash_output use_expln use_sde"
_SHOWN_BY_WEIGHTS = (
    "features_extractor_kwargs full_std lstm_hidden_size lstm_kwargs n_lstm_layers net_arch sde_net_arch "
    "share_features_extractor"
)
_TRAINING_ONLY = (
    "device enable_critic_lstm log_std_init n_critics n_quantiles optimizer_class optimizer_kwargs "
    "ortho_init shared_lstm"
)
_KNOWN = frozenset(f"{_READ} {_SHOWN_BY_WEIGHTS} {_TRAINING_ONLY}".split())


def family(request: Request, saved: Saved) -> str:
    """Which kind of stock policy this is. Anything of the user's own is code, and is refused."""
    name = request.fact("policy_class", _class_name(saved.attribute("policy_class")), "data")
    found = next((kind for pattern, kind in _FAMILIES.items() if re.fullmatch(pattern, name)), None)
    if found is None:
        raise unsupported(f"its policy class, {name}, is not one that this backend knows")
    if unknown := sorted(set(saved.policy_kwargs) - _KNOWN):
        raise unsupported(f"its policy_kwargs hold {listing(unknown)}")
    extractor = saved.policy_kwargs.get("features_extractor_class")
    if extractor is not None and not re.fullmatch(_STOCK_EXTRACTOR, _class_name(extractor)):
        raise unsupported(f"its features extractor, {_class_name(extractor)}, is not a stock one")
    return found


def activation(request: Request, saved: Saved, default: str) -> str:
    if "activation_fn" not in saved.policy_kwargs:
        return request.fact("activation_fn", default, "the policy's default")
    name = _class_name(saved.policy_kwargs["activation_fn"])
    if not re.fullmatch(_STOCK_ACTIVATION, name):
        raise unsupported(f"its activation_fn, {name}, is not one of torch's classes")
    return request.fact("activation_fn", name.rpartition(".")[2], "policy_kwargs")


def setting(request: Request, saved: Saved, name: str, default: Any) -> Any:
    source = "policy_kwargs" if name in saved.policy_kwargs else "the policy's default"
    return request.fact(name, saved.policy_kwargs.get(name, default), source)


def _class_name(value: Any) -> str:
    return value.name if isinstance(value, Record) else type(value).__name__
