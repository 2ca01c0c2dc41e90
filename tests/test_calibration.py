"""A small, seeded version of `benches/calibration.py`."""

import pytest
import simulation

CELLS = {
    "regression": lambda: simulation.regression(
        simulation.named("r2") | {"huber": simulation.CUSTOM["huber"]}, weighted=True
    ),
    "classes": lambda: simulation.classification(
        simulation.named("roc_auc_ovr", "neg_log_loss"), 3
    ),
    "uneven noise": simulation.POPULATIONS["noise depends on the null"],
    "near ties": simulation.POPULATIONS["twelve near ties"],
}


@pytest.mark.parametrize("name", CELLS)
def test_intervals_cover_and_p_values_hold(name):
    population = CELLS[name]()
    for rates in simulation.rates(population, population.truth(300_000), 200, 300, 400).values():
        for statement in ("interval", "bootstrap"):
            assert rates[statement].min() > 0.89
            assert 0.92 < rates[statement].mean() < 0.975
        assert rates["rank"].min() > 0.93
        assert rates["repeats"].mean() < 0.7
        assert rates["rejected"][-1] < 0.085
        assert rates["rejected"][0] > 0.9
