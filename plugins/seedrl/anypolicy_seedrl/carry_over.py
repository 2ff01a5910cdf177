"""SEED's learner shows a new episode the last action and reward of the one before."""

from typing import Literal

from anypolicy.plugin import Request


def reset_rule(request: Request, inputs: str = "action and reward") -> Literal["clear", "keep"]:
    """What a reset does to the previous `inputs`, for a network that reads them."""
    keep = request.option("carry_over")
    request.fact("carry_over", bool(keep), "default" if keep is None else "option")
    request.note(
        f"As in SEED's learner, each episode starts with the last {inputs} of the one before."
        if keep
        else f"This network reads the previous {inputs}, which SEED's learner carries over into the next "
        "episode. Here a reset clears everything; carry_over=True (--carry-over) does as the learner did."
    )
    return "keep" if keep else "clear"
