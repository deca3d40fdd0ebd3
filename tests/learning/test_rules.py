import numpy as np
import pytest

from pixeldrift import Staircase
from pixeldrift.learning import claims
from pixeldrift.learning.outcomes import collect, summarise, trials_table
from pixeldrift.learning.population import Tuning
from pixeldrift.learning.rules import LEARNERS, RULES, Readout
from pixeldrift.learning.simulation import Settings, paper_simulation, real_protocol, trials_per_seed

# Which of the weights, the two gains and the criterion each rule moves, as directions in the space of all of them.
DIRECTIONS = {
    "none": np.zeros((0, 8)),
    "criterion-sum": np.eye(8)[7:],
    "criterion-diff": np.eye(8)[7:],
    "optimal": np.eye(8)[[0, 1, 2, 3, 4, 7]],
    "gain": np.eye(8)[5:7],
    "shared-gain": np.eye(8)[5:6] + np.eye(8)[6:7],
}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_gradient_descent_on_the_cross_entropy(name):
    rng, positive = np.random.default_rng(0), np.array([True, False, True, True, False])
    responses, targets, rates = rng.random((30, 5)), rng.random(30) < 0.5, 0.1 * (rng.random(30) < 0.7)
    state = rng.uniform(0.5, 1.5, 8)
    readout = RULES[name].prepare(Readout(state[:5, None], state[5:7, None], state[7:], positive))
    logits, trained = RULES[name].train(readout, responses[:, :, None], targets[:, None], rates[:, None])

    def logit(state, x):
        return state[5] * (state[:5] * x)[positive].sum() + state[6] * (state[:5] * x)[~positive].sum() + state[7]

    state = state * np.append(np.where(positive | (name != "criterion-diff"), 1, -1), [1, 1, 1])
    for x, target, rate, found in zip(responses, targets, rates, logits[:, 0], strict=True):
        assert found == pytest.approx(logit(state, x), abs=1e-6)
        up, down = (
            np.array([np.logaddexp(0, (1 - 2 * target) * logit(state + way * row, x)) for row in DIRECTIONS[name]])
            for way in (1e-6, -1e-6)
        )
        state = state - rate * (up - down) / 2e-6 @ DIRECTIONS[name]
    np.testing.assert_allclose(np.r_[trained.weights[:, 0], trained.gains[:, 0], trained.criterion], state, atol=1e-6)


def test_the_typical_population_stands_for_the_mean_of_drawn_ones():
    strength, typical = np.linspace(-1, 1, 9)[:, None], Tuning().typical()
    drawn = Tuning().draw(4000, np.random.default_rng(0))
    for pool in (True, False):
        mean = drawn.respond(strength)[:, drawn.positive == pool].sum(axis=1).mean(axis=1)
        summed = (typical.respond(strength) * typical.size)[:, typical.positive == pool].sum(axis=(1, 2))
        np.testing.assert_allclose(summed, mean, atol=0.06)


def test_the_papers_simulation_matches_a_separate_implementation():
    summary = summarise(collect(paper_simulation(Settings(), LEARNERS, 150, np.random.default_rng(0)))[0])
    cells = summary.groupby(["phase", "rule"])
    for cell, differences, accuracies in [
        (("pre", "gain"), [-0.95, -0.83, -0.47], [0.51, 0.57, 0.75]),
        (("post", "criterion-sum"), [-0.27, -0.03, 0.18], [0.64, 0.76, 0.81]),
        (("post", "criterion-diff"), [-0.14, -0.03, 0.01], [0.73, 0.87, 0.95]),
        (("post", "optimal"), [-0.23, -0.05, 0.01], [0.81, 0.94, 0.98]),
        (("post", "gain"), [-0.14, -0.02, 0.01], [0.88, 0.97, 0.99]),
        (("post", "shared-gain"), [-0.29, -0.02, 0.18], [0.76, 0.90, 0.89]),
    ]:
        assert cells.get_group(cell)["hit_difference"].tolist() == pytest.approx(differences, abs=0.03)
        assert cells.get_group(cell)["accuracy"].tolist() == pytest.approx(accuracies, abs=0.02)
    assert [rule for rule in LEARNERS if claims.human_pattern(summary, rule)] == ["criterion-sum", "shared-gain"]


def test_choices_by_threshold_match_a_separate_implementation_and_keep_their_lapses():
    def after(rule, lapse):
        settings = Settings(choice="threshold", lapse=lapse)
        return summarise(collect(paper_simulation(settings, [rule], 100, np.random.default_rng(0)))[0]).iloc[3:]

    own = after("criterion-sum", 0)
    assert own["hit_difference"].tolist() == pytest.approx([-0.5, -0.11, 0.02], abs=0.04)
    assert own["accuracy"].tolist() == pytest.approx([0.75, 0.95, 0.99], abs=0.02)
    assert after("optimal", 0.1)["accuracy"].iloc[-1] == pytest.approx(0.9, abs=0.005)


def test_the_real_protocol_follows_its_staircase():
    settings = Settings(lapse=0.05)
    trials = trials_table(collect(real_protocol(settings, ["gain"], 2, np.random.default_rng(0)), 2)[1], "", True)
    assert len(trials) == 2 * trials_per_seed(settings, real=True) == 6 * 5480
    own = trials[trials["participant"] == "gain-medium-2"]
    assert own.groupby("day").size().tolist() == [490, *[500] * 9, 490]
    assert own.query("phase == 'post'").groupby("coherence").size().tolist() == [70] * 7
    assert (own["feedback"] == (own["phase"] == "training")).all()
    np.testing.assert_allclose(own["strength"].abs(), 0.6 * own["coherence"], atol=1e-6)
    block = own.query("day == 5 and block == 3")
    replayed = [Staircase().replay(block["correct"].iloc[:count]).level for count in range(0, 125, 12)]
    np.testing.assert_allclose(block["coherence"].iloc[::12], replayed, atol=1e-6)
    strongest = trials.query("phase == 'post' and coherence == 0.9 and difficulty != 'hard'")
    assert strongest["correct"].mean() == pytest.approx(0.95, abs=0.035)
