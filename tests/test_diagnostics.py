"""The diagnostics, on data and models whose answers are known."""

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.decomposition import PCA

import keras_rbm as kr
from tests.oracle import Oracle
from tests.support import patterns, rbm_of

RNG = np.random.default_rng(0)


def test_pairs_leave_out_a_columns_own_categories():
    first, second = RNG.integers(3, size=(2, 200, 3))
    found = kr.diagnostics.compare(first, second, "categorical")
    hot = [np.eye(3)[x].reshape(200, 9) for x in (first, second)]
    pairs = [np.cov(x.T, bias=True)[np.arange(9)[:, None] // 3 < np.arange(9) // 3] for x in hot]
    np.testing.assert_allclose(found.pairs, pairs, atol=1e-12)
    assert found.pair_correlation == pytest.approx(pearsonr(*pairs)[0])
    assert found.mean_correlation == pytest.approx(pearsonr(*np.mean(hot, axis=1))[0])
    expected = PCA(2).fit(hot[1]).transform(hot[0])
    np.testing.assert_allclose(abs(found.projections[0]), abs(expected), atol=1e-6)


def test_adversarial_accuracy_tells_one_source_from_two_and_from_copies():
    def accuracy(samples, data, visible="gaussian"):
        return kr.diagnostics.compare(samples, data, visible).adversarial_accuracy

    x, other = RNG.normal(size=(2, 1000, 3)) * [1, 1, 1e6]
    assert accuracy(other[:500], x) == pytest.approx(0.5, abs=0.05)
    assert accuracy(other + np.array([20, 0, 0]), x) == 1
    assert accuracy(x, x) == 0
    tied = accuracy(patterns(1000), patterns(1000, seed=1), "bernoulli")
    assert tied == pytest.approx(0.5, abs=0.03)


def test_real_means_are_compared_in_standard_deviations_wherever_the_origin_is():
    x = 100 + np.random.default_rng(1).normal(size=(500, 2)) * [1, 10]
    found = kr.diagnostics.compare(x + x.std(axis=0) / 2, x, "gaussian")
    assert found.mean_error == pytest.approx(0.5, rel=1e-3)
    assert np.isnan(found.mean_correlation)


def test_missing_values_do_not_shrink_the_pairs():
    x = patterns(5000)
    found = kr.diagnostics.compare(x, np.where(RNG.random(x.shape) < 0.5, np.nan, x))
    np.testing.assert_allclose(*found.pairs, atol=0.02)


def test_a_report_finds_idle_units_and_chains_that_stay_in_their_mode():
    kernel = np.c_[np.full((5, 3), 5.0), np.zeros(5)]
    oracle = Oracle([kernel], [-kernel.sum(1) / 2, -kernel.sum(0) / 2])
    rbm = rbm_of(oracle)
    rbm.layer.adapt(oracle.draw(500))
    with pytest.warns(UserWarning, match="have not mixed"):
        report = kr.diagnostics.diagnose(rbm, oracle.draw(500), steps=20, seed=0)
    assert (report.dead_units, report.duplicate_units) == ([3], [(0, 1), (0, 2), (1, 2)])
    assert report.autocorrelation[20] > 0.9
    titles = [axes.get_title() for axes in report.plot().axes]
    assert f"Adversarial accuracy: {report.adversarial_accuracy:.3f}" in titles


def test_a_model_that_mixes_matches_its_own_draws_without_a_warning():
    oracle = Oracle.two_modes(strength=1.5)
    report = kr.diagnostics.diagnose(rbm_of(oracle), oracle.draw(500), steps=50, seed=0)
    np.testing.assert_allclose(*report.pairs, atol=0.05)
    assert report.pairs.min() > 0.05
    assert abs(report.autocorrelation[50]) < 0.15 < report.autocorrelation[1]


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="limited to 5000"):
        kr.diagnostics.compare(np.zeros((2, 5001)), np.zeros((2, 5001)))


def test_annealing_that_is_too_short_draws_a_warning():
    rbm = kr.RBM.from_parameters(RNG.normal(size=(100, 100)), np.zeros(100), np.zeros(100), seed=0)
    rbm.layer.adapt(np.eye(100))
    with pytest.warns(UserWarning, match="AIS and reverse AIS disagree"):
        rbm.log_partition("reverse_ais", steps=5)
