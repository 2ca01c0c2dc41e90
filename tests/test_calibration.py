"""A small, seeded version of `benches/calibration.py` and `benches/calibration_rows.py`."""

import pytest
import row_designs
import simulation
import special_populations
from special_populations import Classes, Queries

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


@pytest.mark.parametrize(
    "design", ["30 groups", "time, AR(0.9)", "100 groups, not passed", "AR(0.9), not passed"]
)
def test_intervals_hold_for_dependent_rows_on_real_columns(design):
    population = row_designs.Population("diabetes")
    rates = row_designs.rates(
        population, population.truth(300_000), row_designs.DESIGNS[design], 150
    )
    for statement in ("interval", "bootstrap"):
        assert rates[statement].min() > 0.86
        assert 0.92 < rates[statement].mean() < 0.985
    assert rates["rejected"].mean() < 0.09
    assert rates["drift"] < 0.11


@pytest.mark.parametrize(
    "population",
    [Classes((-2.8,), class_weight="balanced"), Queries(is_ndcg=True)],
    ids=["shifted odds", "NDCG"],
)
def test_intervals_hold_for_fitted_odds_and_for_queries(population):
    truth = special_populations.truth(population, 100_000)
    assert special_populations.coverage(population, truth, 500, 200)[0].min() > 0.9
