"""Estimates of log Z on models with distant modes: they are right, or they warn."""

import pickle

import keras
import numpy as np
import pytest
import scipy.io

import keras_rbm as kr
from benchmarks import estimates
from keras_rbm import random
from keras_rbm.likelihood import annealing, checked
from tests.oracle import Oracle
from tests.support import patterns, rbm_of


@pytest.mark.optimised
@pytest.mark.parametrize("kind", ["signs", "glass", "prototypes", "gaussian"])
def test_given_parameters_get_an_error_bar_that_covers_the_truth(kind):
    for seed in (1, 2):
        rbm = estimates.KINDS[kind](np.random.default_rng(seed))
        found = rbm.log_partition("ais", steps=3000, seed=seed)
        assert abs(found.value - rbm.log_partition("exact").value) < max(3 * found.stderr, 0.02)


@pytest.mark.optimised
def test_the_published_small_rbm_gets_its_exact_log_z(data_folder):
    file = scipy.io.loadmat(data_folder / "oracles/mnistvh.mat")
    rbm = kr.RBM.from_parameters(file["vishid"], file["visbiases"], file["hidbiases"])
    assert rbm.log_partition("ais", steps=3000, seed=0, verbose=0).value == pytest.approx(
        216.06, abs=0.3
    )


@pytest.mark.optimised
def test_a_base_from_data_that_loses_the_main_mode_is_replaced():
    rbm = kr.RBM.from_parameters(np.full((60, 12), 1.0), np.full(60, -6.0), np.full(12, -29.5))
    rbm.layer.adapt(np.zeros((100, 60)))
    truth = rbm.log_partition("exact").value
    assert annealing.ais(rbm.machine(), 1000, 100, random.key(0)).value < truth - 5
    assert rbm.log_partition("ais", steps=1000, seed=0).value == pytest.approx(truth, abs=0.1)


def test_an_estimate_that_rests_on_a_few_runs_warns():
    rbm = estimates.glass(np.random.default_rng(0))
    rbm.layer.adapt(patterns(100, 60))
    with pytest.warns(kr.FitWarning, match="few of the annealing runs.*above 2 "):
        rbm.log_partition("ais", steps=2, seed=0)


@pytest.mark.parametrize(
    ("values", "wanted", "warns"),
    [([5, 5, 3], 5, False), ([3, 5, 5], 5, False), ([3, 4, 5], 5, True), ([5, 3, 3], 5, False)],
)
def test_the_highest_base_wins_and_needs_a_witness_if_it_was_not_the_first(
    values, wanted, warns, monkeypatch, recwarn
):
    monkeypatch.setattr(annealing, "ais", lambda base, *_: kr.Estimate(base, 0.1, "ais"))
    assert checked.ais(values, 100, 100, random.key(0), False).value == wanted
    assert [each.category for each in recwarn] == [kr.FitWarning] * warns


@pytest.mark.parametrize("method", ["exact", "raise"])
def test_a_weighted_likelihood_is_the_weighted_mean_and_skips_rows_of_weight_zero(method):
    oracle, weights = Oracle.random((6, 4)), np.arange(20) % 4
    x = oracle.draw(20)
    spoilt, expected = np.where(weights[:, None], x, 7), oracle.log_probability(x)
    found = rbm_of(oracle).log_likelihood(spoilt, method, steps=1000, sample_weight=weights)
    assert found.value == pytest.approx(np.average(expected, weights=weights), abs=0.02)
    np.testing.assert_allclose(found.per_row, np.where(weights, expected, np.nan), atol=0.02)


def test_a_dbns_bound_shows_the_error_of_its_draws():
    dbn = kr.DBN([4, 3], kernel_initializer=keras.initializers.RandomNormal(stddev=2), seed=0)
    dbn.build((None, 12))
    found = [dbn.log_likelihood(patterns(20), seed=seed) for seed in range(30)]
    assert np.std([each.value for each in found]) == pytest.approx(found[0].stderr, rel=0.35)
    assert f"± {found[0].stderr:.2f} (exact, lower bound)" in str(found[0])


def test_copies_of_a_model_with_no_seed_do_not_repeat_each_other():
    saved = pickle.dumps(rbm_of(Oracle.random((6, 3)), seed=None))

    def draw(seed=None):
        copy = pickle.loads(saved)
        if seed:
            keras.utils.set_random_seed(seed)
        return copy.sample(50, steps=3).tobytes()

    assert draw() != draw()
    assert draw(1) == draw(1)
