"""The forward pass of each stock policy."""

from dataclasses import dataclass
from pathlib import Path

from gymnasium.spaces import Box

from anypolicy.graph import Graph, Tensor, epsilon_greedy
from anypolicy.plugin import Blueprint, Nested, Request, unsupported
from anypolicy_sb3 import distributions, environments, observations, saved, settings, vecnormalize, zoo
from anypolicy_sb3.layers import Layers

_SAC_LOG_STD = -20, 2


def rebuild(request: Request, path: Path) -> Blueprint:
    model, run = saved.read(request.files, path), zoo.read(request.files, path)
    family = settings.family(request, model)
    activation = settings.activation(request, model, "Tanh" if family == "actor-critic" else "ReLU")
    layers = Layers(model.weights, activation, settings.setting(request, model, "normalize_images", True))
    recipe, env = environments.read(request, run)
    inputs = observations.read(request, model, run, env, vecnormalize.read(request, model, run))
    policy = Policy(request, model, layers)
    forward = {"actor-critic": policy.actor_critic, "DQN": policy.dqn, "SAC": policy.sac, "TD3": policy.td3}[
        family
    ]

    def lower(graph: Graph) -> Tensor:
        return forward(inputs.prepare(graph))

    actions = request.space("action_space", model.action_space)
    return Blueprint(inputs.space, actions, lower, recipe, model.weights)


@dataclass(frozen=True)
class Policy:
    """Each method says which weights play no part in acting, then builds the action from the others."""

    request: Request
    model: saved.Saved
    layers: Layers

    def actor_critic(self, observation: Nested) -> Tensor:
        weights, space = self.model.weights, self.model.action_space
        weights.ignore(r"(mlp_extractor\.value_net|value_net|lstm_critic|critic|vf_features_extractor)\..*")
        extractor = "features_extractor"
        if self.layers.has("pi_features_extractor"):  # since 1.7, the actor's is stored under both names
            weights.ignore(r"features_extractor\..*")
            extractor = "pi_features_extractor"
        x = self._features(observation, extractor)
        if self.layers.has("lstm_actor"):
            x = self.layers.lstm(x, "lstm_actor")
        x = self.layers.mlp(x, "mlp_extractor.shared_net")  # before 1.8
        x = self.layers.mlp(x, "mlp_extractor.policy_net")
        head = self.layers.linear(x, "action_net")
        if not isinstance(space, Box):
            return distributions.discrete(space, head)
        squash = settings.setting(self.request, self.model, "squash_output", False)
        if self._uses_sde():
            action = self._state_dependent("").action(head, x)
        elif squash:
            raise unsupported("it sets squash_output without use_sde, and so acts outside its bounds")
        else:
            action = distributions.diagonal(head, x.graph.constant(weights.take("log_std")))
        return distributions.bounded(space, action, squash=squash)

    def dqn(self, observation: Nested) -> Tensor:
        self.model.weights.ignore(r"q_net_target\..*")
        x = self._features(observation, "q_net.features_extractor")
        q_values = x.graph.output("q_values", self.layers.mlp(x, "q_net.q_net", linear_end=True))
        epsilon = self.request.fact(
            "exploration_rate", float(self.model.attribute("exploration_rate")), "data"
        )
        return epsilon_greedy(q_values.argmax(), q_values.size, epsilon)

    def sac(self, observation: Nested) -> Tensor:
        self.model.weights.ignore(r"(critic|critic_target|features_extractor)\..*")
        x = self.layers.mlp(self._features(observation, "actor.features_extractor"), "actor.latent_pi")
        if self._uses_sde():
            bound = settings.setting(self.request, self.model, "clip_mean", 2.0)
            mean = (
                self.layers.linear(x, "actor.mu.0").clip(-bound, bound)
                if bound > 0
                else self.layers.linear(x, "actor.mu")
            )
            action = self._state_dependent("actor.").action(mean, x)
        else:
            log_std = self.layers.linear(x, "actor.log_std").clip(*_SAC_LOG_STD)
            action = distributions.diagonal(self.layers.linear(x, "actor.mu"), log_std)
        return distributions.bounded(self.model.action_space, action, squash=True)

    def td3(self, observation: Nested) -> Tensor:
        """`predict` adds no noise, whether deterministic or not."""
        self.model.weights.ignore(r"(actor_target|critic|critic_target|features_extractor)\..*")
        x = self.layers.mlp(
            self._features(observation, "actor.features_extractor"), "actor.mu", linear_end=True
        )
        return distributions.bounded(self.model.action_space, x, squash=True)

    def _features(self, observation: Nested, module: str) -> Tensor:
        return self.layers.features(self.model.observation_space, observation, module)

    def _uses_sde(self) -> bool:
        return self.request.fact("use_sde", bool(self.model.attribute("use_sde")), "data")

    def _state_dependent(self, prefix: str) -> distributions.StateDependent:
        self.model.weights.ignore(rf"{prefix}sde_features_extractor\..*")
        return distributions.StateDependent(
            self.model.weights.take(f"{prefix}log_std"),
            settings.setting(self.request, self.model, "use_expln", False),
            self.model.policy_kwargs.get("sde_net_arch") is not None,
        )
