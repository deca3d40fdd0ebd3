"""The leaky competing accumulator, against paths that are simulated in NumPy."""

import numpy as np
import pandas as pd
import pytest
import torch
from competing_paths import arguments, simulate, total_variation
from scipy import stats
from studies import PLAIN

import pixeldrift as pxd
from pixeldrift.decision import MODELS
from pixeldrift.decision.base import OFFERED
from pixeldrift.decision.lca import model
from pixeldrift.runs.checking.dynamics import check_approximation

LCA = MODELS["lca"]
CASES = [([4.0, 3.0], 1.0, 1.0, 8.0), ([6.0, 4.0, 0.5], [1.1, 0.9, 1.0], 4.0, 2.0)]


def drawn(values, count):
    drift, parameters = arguments(*values)
    parameters = {name: own.expand(count, -1) for name, own in parameters.items()}
    return [own.numpy() for own in LCA.sample(drift.expand(count, -1), parameters, torch.Generator().manual_seed(0))]


@pytest.mark.parametrize("values", CASES)
def test_the_sampler_draws_the_real_model_and_the_density_is_close_to_it(values):
    (time, response), (true_time, true_response) = (
        drawn(values, 40_000),
        simulate(*values, 8000, np.random.default_rng(0)),
    )
    assert stats.ks_2samp(time + 10 * response, true_time + 10 * true_response).pvalue > 0.001
    assert total_variation(*values, time, response) < 0.02


def test_responses_on_offer_are_a_model_of_those_alone():
    rt, (drift, among) = torch.linspace(0.1, 1, 5).double()[:, None], arguments([9.0, 4, 3], [5.0, 1, 1.2], 1.0, 8.0)
    among[OFFERED] = torch.tensor([[0.0, 1, 1]]).double()
    found = LCA.log_densities(rt, drift, among).exp()
    torch.testing.assert_close(found[..., 1:], LCA.log_densities(rt, *arguments([4.0, 3], [1, 1.2], 1.0, 8.0)).exp())
    assert not found[..., 0].any()
    among = {name: own.expand(200, -1) for name, own in among.items()}
    assert set(LCA.sample(drift.expand(200, -1), among, torch.Generator().manual_seed(0))[1].tolist()) == {1, 2}


@pytest.mark.usefixtures("token_effort")
def test_a_fit_finds_the_drifts_and_warns_beyond_the_range_of_the_density(monkeypatch):
    time, response = simulate([4.0, 1.5, 1.5], 1.2, 2.0, 3.0, 1500, np.random.default_rng(0), step=0.002)
    target = np.arange(len(time)) % 3
    table = pd.DataFrame({"rt": 0.3 + time, "target": target, "response": (target + response) % 3})
    run = pxd.fit(table, decision="lca", fix={"leak": 2, "inhibition": 3}, **PLAIN)
    found = run.parameters.set_index("parameter").loc[["b", "t0", "drift_match", "drift_mismatch"]]
    assert ((found["estimate"] - [1.2, 0.3, 4, 1.5]).abs() < found["upper"] - found["lower"]).all()
    assert found["estimate"].iloc[2] - found["estimate"].iloc[3] == pytest.approx(2.5, abs=0.25)
    assert "The density is close" not in str(run.verdict)
    monkeypatch.setattr(model, "FASTEST", 1.0)
    prediction = next(run._predictions(run._source, torch.device("cpu"), pxd.progress.Progress(True)))[2]
    assert "100% of trials" in check_approximation(prediction).text
