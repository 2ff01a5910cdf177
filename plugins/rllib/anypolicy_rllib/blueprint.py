"""From a saved policy to the function that lowers it."""

from dataclasses import replace

from anypolicy.plugin import Blueprint, Request, unsupported
from anypolicy_rllib.models.policy import policy_blueprint
from anypolicy_rllib.modules.pipeline import module_blueprint
from anypolicy_rllib.reading import SavedPolicy
from anypolicy_rllib.refusals import refuse_user_code


def make_blueprint(request: Request, saved: SavedPolicy) -> Blueprint:
    refuse_user_code(saved)
    if not saved.weights:
        raise unsupported(f"the policy {saved.policy_id} has no weights")
    if saved.algorithm:
        request.fact("algorithm", saved.algorithm, saved.root)
    build = module_blueprint if saved.layout in ("new stack", "module") else policy_blueprint
    return replace(build(request, saved), environment=saved.environment)
