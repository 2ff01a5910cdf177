"""What a user can tell `load` about a SEED RL run. Most name a flag or a gin parameter of SEED's."""

from pathlib import Path

from anypolicy.plugin import Option

OPTIONS = (
    Option("carry_over", bool, "Keep the previous action and reward across resets, as SEED's learner does."),
    Option("activation", str, "The hidden layers' activation, by its Keras name."),
    Option("observation_scale", float, "The factor on a custom network's observation, such as 1/255."),
    Option("strides", list, "The stride of each convolution in a custom R2D2 torso."),
    Option("paddings", list, "valid or same, for each convolution in a custom R2D2 torso."),
    Option("eval_epsilon", float, "How often a sampling R2D2 agent acts at random."),
    Option("action_repeat", int, "SEED's --num_action_repeats, for an Atari game."),
    Option("max_random_noops", int, "The most idle frames at the start of an Atari game."),
    Option("discretization", str, "How a Box action was cut into levels.", ("lin", "log")),
    Option("action_ratio", float, "The largest over the smallest positive level of a log discretization."),
    Option("gin_config", Path, "The gin file of a PPO run, in place of its learner.gin."),
    Option("input_clipping", float, "PPO's bound on normalised observations; inf for none."),
    Option("correct_observations", bool, "Whether PPO compensates for its normaliser's updates."),
    Option("residual_connections", bool, "Whether PPO's hidden layers are residual."),
    Option("action_postprocessor", str, "How PPO bounds a Box action.", ("Tanh", "ClippedIdentity")),
)
