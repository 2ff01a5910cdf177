"""TensorFlow's counters depend on what else a process built, so they must not matter."""

import re

from hypothesis import given
from hypothesis import strategies as st

from anypolicy.readers import unpickle
from anypolicy_rllib.models.tf_names import canonical_weights
from support import case


def stored_weights():
    file = case("rllib1.13-dqn-no-hiddens-ram-tf").checkpoint
    return unpickle(unpickle(file.read_bytes(), file)["worker"], file)["state"]["default_policy"]["weights"]


@given(offset=st.integers(0, 200), policy=st.from_regex(r"[a-z][a-z_0-9]{0,8}", fullmatch=True))
def test_counters_and_the_policys_id_change_nothing(offset, policy):
    def moved(name):
        name = re.sub(r"dense(?:_(\d+))?/", lambda found: f"dense_{int(found[1] or 0) + offset}/", name)
        return name.replace("default_policy", policy)

    stored = stored_weights()
    usual = canonical_weights(list(stored.items()))
    other = canonical_weights([(moved(name), array) for name, array in stored.items()])
    assert list(other) == list(usual) and len(usual) == len(stored) // 2
    assert all(other[name] is usual[name] for name in usual)
