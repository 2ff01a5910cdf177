import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import anypolicy
from anypolicy import statistics
from anypolicy.comparison import short_names
from toys import Scripted, lowered, recurrent

RETURNS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=30).map(np.float64)


@given(RETURNS)
def test_statistics_follow_rliables_definitions(pairs):
    """IQM drops a quarter at each end. P(X > Y) averages Mann-Whitney's U over tasks, here the seeds."""
    ours, theirs = pairs.T
    cut = len(ours) // 4
    assert statistics.iqm(ours) == pytest.approx(np.sort(ours)[cut : len(ours) - cut].mean())
    u = stats.mannwhitneyu(ours[:, None], theirs[:, None], axis=1, method="asymptotic").statistic
    assert statistics.improvement("a", "b", ours, theirs).probability == pytest.approx(u.mean())


def test_the_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(0).normal(size=400)
    low, high = statistics.interval(values, np.mean)
    assert (high - low) / 2 == pytest.approx(1.96 * stats.sem(values), rel=0.06)
    assert statistics.interval(values[:1], np.mean) is None


def test_equal_agents_are_rarely_separated_and_few_episodes_never():
    random = np.random.default_rng(0)
    alarms = [statistics.improvement("a", "b", *random.normal(size=(2, 12))).separated for _ in range(150)]
    assert sum(alarms) <= 10
    assert "cannot separate" in statistics.improvement("a", "b", np.full(3, 9.0), np.zeros(3)).verdict


def test_agents_meet_the_same_episodes():
    left = lowered(lambda graph: (graph.observation * 0).argmax())
    found = anypolicy.compare(
        {"left": left, "lean": Scripted(), "twin": Scripted()}, "CartPole-v1", episodes=30
    )
    assert found.results["lean"].episodes == anypolicy.evaluate(Scripted(), episodes=30).episodes
    verdicts = {(pair.first, pair.second): (pair.probability, pair.separated) for pair in found.pairs}
    assert verdicts == {
        ("lean", "twin"): (0.5, False),
        ("lean", "left"): (1, True),
        ("twin", "left"): (1, True),
    }


def test_agents_whose_stored_tasks_differ_are_not_compared():
    agents = [recurrent(id="CartPole-v1"), recurrent(id="CartPole-v1", kwargs={"sutton_barto_reward": True})]
    with pytest.raises(anypolicy.AnyPolicyError, match="sutton_barto_reward"):
        anypolicy.compare(agents)
    assert len(anypolicy.compare(agents, episodes=2, env_kwargs={"sutton_barto_reward": False}).results) == 2


def test_names_drop_what_paths_share():
    assert short_names(["runs/a/ckpt", "runs/b/ckpt"]) == ["a", "b"]
    assert short_names(["x/a", "x/a"]) == ["a #1", "a #2"]


def test_reports_hold_the_returns_and_keep_names_as_text(tmp_path):
    names = ["=cmd|' /c calc'!A0", "<script>alert(1)</script> $\\bad{$ é"]
    found = anypolicy.compare(
        dict(zip(names, [Scripted(), recurrent()], strict=True)), "CartPole-v1", episodes=5
    )
    texts = {
        kind: anypolicy.save_results(found, tmp_path / f"r.{kind}").read_text()
        for kind in ("json", "csv", "html")
    }
    stored, returns = json.loads(texts["json"]), found.results[names[0]].returns.tolist()
    assert (stored["format_version"], stored["agents"][0]["returns"]) == (1, returns)
    rows = list(csv.DictReader(texts["csv"].splitlines()))
    assert [(row["agent"], float(row["total_reward"])) for row in rows[:5]] == [
        ("'" + names[0], r) for r in returns
    ]
    assert (
        "<script" not in texts["html"] and "&lt;script&gt;" in texts["html"] and "http:" not in texts["html"]
    )
    with pytest.raises(anypolicy.AnyPolicyError, match="overwrite"):
        anypolicy.save_results(found, tmp_path / "r.csv")
