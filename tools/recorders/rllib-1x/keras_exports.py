"""Record two Ray 1.1 cases with the Keras files that a user would save: python keras_exports.py OUT_DIR"""

import os
import sys

import record

# isort: split
from cases import FILTER, LEVER, case

MODEL = {"model": {"fcnet_hiddens": [8, 8]}}
SPACES = ["observation_space", "action_space"]
CASES = {
    "rllib1.1-ppo-keras": case(
        "PPO",
        "tf",
        LEVER,
        "With its Keras model, saved in the policy's session (exported-right.h5) and outside it "
        "(exported-wrong.h5).",
        MODEL,
        needs=SPACES,
    ),
    "rllib1.1-ppo-keras-filter": case(
        "PPO",
        "tf",
        LEVER,
        "With its Keras model, which lacks the observation filter.",
        {**MODEL, **FILTER},
        needs=SPACES,
    ),
}


def export(folder, checkpoint, scratch, with_wrong):
    policy = record.restore("PPO", os.path.join(folder, checkpoint), scratch).get_policy()
    session, model = policy.get_session(), policy.model.base_model
    if with_wrong:
        with session.graph.as_default():
            model.save(os.path.join(folder, "exported-wrong.h5"))
    with session.graph.as_default(), session.as_default():
        model.save(os.path.join(folder, "exported-right.h5"))


if __name__ == "__main__":
    for attempt, (name, settings) in enumerate(CASES.items()):
        folder, logdir = os.path.abspath(os.path.join(sys.argv[1], name)), "/home/user/results/rllib/" + name
        settings["attempt"] = attempt  # other weights for each
        checkpoint = record.forked(record.train, settings, folder, logdir)
        record.forked(record.trace, settings, folder, checkpoint, logdir + "-scratch")
        record.forked(export, folder, checkpoint, logdir + "-scratch", attempt == 0)
