"""The defaults on hard data, and what `fit` and `diagnose` say when a model is bad.

Any warning that a test does not expect fails it, so each sound fit here is also a silent one.
"""

import keras
import numpy as np
import pytest
from scipy.stats import multivariate_normal

import keras_rbm as kr
from benchmarks import hard_data
from keras_rbm.data import reservoir
from keras_rbm.data.batch import Batch
from keras_rbm.health import statistics
from tests.support import array, assert_same, compiled, patterns, whole_state

pytestmark = [pytest.mark.health, pytest.mark.optimised]
TWO = hard_data.load("two")


def fitted(x, units=16, optimizer=None, updates=1000, fit=None, **options):
    rbm = compiled(units, optimizer, **options)
    rbm.fit(x, steps_per_epoch=updates, verbose=0, **fit or {})
    return rbm


def said(caught):
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("name", "least"), [("spins", -7.1), ("ising", -5.6), ("codes", -12.3), ("blobs", -15.6)]
)
def test_the_defaults_fit_distant_clusters(name, least):
    train, held_out, visible = hard_data.load(name)
    assert fitted(train, visible=visible).log_likelihood(held_out).value > least


def test_a_sound_fit_of_two_clusters_draws_both_and_passes_the_full_check():
    rbm = fitted(TWO.train)
    assert not kr.diagnostics.diagnose(rbm, TWO.held_out[:5], steps=200, seed=0).problems
    report = kr.diagnostics.diagnose(rbm, TWO.held_out, steps=200, seed=0)
    assert report.samples.mean() == pytest.approx(0.5, abs=0.07)
    assert report.autocorrelation[200] > 0.9
    assert report.problems == []


def test_the_defaults_fit_mushrooms(data_folder):
    with np.load(data_folder / "density/mushrooms.npz") as file:
        assert fitted(file["train"], 20, updates=4000).log_likelihood(file["valid"]).value > -14.5


def test_an_l1_penalty_does_not_hold_a_fresh_model_at_zero(data_folder):
    with np.load(data_folder / "density/dna.npz") as file:
        rbm = fitted(file["train"], 100, kernel_regularizer=keras.regularizers.L1(1e-3))
        assert rbm.log_likelihood(file["valid"], steps=500).value > -95  # It is −100.7 at zero.


def test_a_lost_mode_is_named_by_fit_and_by_diagnose():
    with pytest.warns(kr.FitWarning) as caught:
        rbm = fitted(TWO.train, sampler="pcd", optimizer=keras.optimizers.Adam(0.01))
    assert rbm.log_likelihood(TWO.held_out).value < -50
    assert "A lost mode" in said(caught)
    assert "Worse than independent columns" in said(caught)
    assert caught[0].filename == __file__
    with pytest.warns(kr.FitWarning):
        report = kr.diagnostics.diagnose(rbm, TWO.held_out, steps=200, seed=0)
    assert report.problems[0].startswith("A lost mode")


def test_frozen_chains_are_named_and_samples_are_doubted():
    kernel = np.full((64, 16), 0.5)
    visible, hidden = -kernel.sum(1) / 2 + 0.3, -kernel.sum(0) / 2
    rbm = kr.RBM.from_parameters(kernel, visible, hidden, sampler="pcd", seed=0)
    rbm.compile(keras.optimizers.SGD(0.0))  # The chains stay at zero, and the mass is at one.
    with pytest.warns(kr.FitWarning) as caught:
        rbm.fit(TWO.train, verbose=0)
    assert "chains are frozen" in said(caught)
    with pytest.warns(kr.FitWarning, match="different shares"):
        assert rbm.sample(100, steps=100).mean() > 0.9


def test_a_penalty_that_kills_the_units_is_named_unless_the_data_is_noise():
    penalty = keras.regularizers.L2(100.0)
    with pytest.warns(kr.FitWarning) as caught:
        fitted(TWO.train, kernel_regularizer=penalty)
    assert "Underfitting" in said(caught)
    assert "A dead layer: 16 of the 16" in said(caught)
    fitted(hard_data.load("noise").train, kernel_regularizer=penalty)


def test_a_penalty_that_only_costs_is_named():
    train, held_out, _ = hard_data.load("five")
    with pytest.warns(kr.FitWarning, match="the penalty holds"):
        heavy = fitted(train, kernel_regularizer=keras.regularizers.L2(0.01))
    light = fitted(train, kernel_regularizer=keras.regularizers.L2(0.001))
    assert heavy.log_likelihood(held_out).value + 2 < light.log_likelihood(held_out).value


def test_a_dead_upper_layer_is_named():
    dbm = kr.DBM([16, 4], kernel_mask=[None, np.zeros((16, 4))], seed=0)
    dbm.compile()
    with pytest.warns(kr.FitWarning, match="A dead layer: 4 of the 4 units of hidden layer 2"):
        dbm.fit(TWO.train, epochs=20, verbose=0)


def test_a_stack_names_the_layer():
    dbn = kr.DBN([16, 4], seed=0)
    dbn.compile()
    dbn.fit(TWO.train, epochs_per_layer=[20, 0], verbose=0)
    dbn.compile(keras.optimizers.SGD(0.0))
    with pytest.warns(kr.FitWarning, match="RBM 2 of the stack"):
        dbn.fit(TWO.train, epochs_per_layer=[0, 1], verbose=0)


def test_overfitting_is_named_with_and_without_held_out_rows():
    train, held_out, _ = hard_data.load("noise")
    with pytest.warns(kr.FitWarning, match="Overfitting is likely: 40 rows"):
        fitted(train[:40])
    with pytest.warns(kr.FitWarning, match="Overfitting is likely: 40 rows"):
        fitted(train[:100], fit={"sample_weight": np.where(np.arange(100) < 40, 1, 1e-6)})
    with pytest.warns(kr.FitWarning, match="Overfitting: the validation rows"):
        rbm = fitted(train[:40], fit={"validation_data": held_out})
    with pytest.warns(kr.FitWarning) as caught:
        kr.diagnostics.diagnose(rbm, held_out, steps=200, seed=0)
    assert "Overfitting" in said(caught)
    assert "A lost mode" not in said(caught)


def test_overfitting_is_named_in_a_further_fit_too():
    x = hard_data.load("noise").train[:40]
    rbm = compiled(16)
    rbm.fit(x, epochs=0)
    with pytest.warns(kr.FitWarning, match="Overfitting is likely: 40 rows"):
        rbm.fit(x, steps_per_epoch=1000, verbose=0)


def test_overfitting_is_named_only_where_a_penalty_would_help(data_folder):
    """Both models score far higher on their 400 training rows than on others."""
    with np.load(data_folder / "density/nips.npz") as file:
        x, held_out = file["train"], file["valid"]
    with pytest.warns(kr.FitWarning, match="Overfitting is likely"):
        plain = fitted(x, 14)
    penalised = fitted(x, 14, kernel_regularizer=keras.regularizers.L2(0.01))
    penalised.fit(x, epochs=2, verbose=0)  # A short further fit is silent too.
    scores = [rbm.log_likelihood(held_out).value for rbm in (plain, penalised)]
    assert scores[0] + 2 < scores[1] < penalised.log_likelihood(x).value - 10


def test_weights_decide_what_the_model_is_checked_against():
    weights = np.where(TWO.train.mean(axis=1) > 0.5, 1, 1e-4)
    rbm = fitted(TWO.train, fit={"sample_weight": weights})
    report = kr.diagnostics.diagnose(rbm, TWO.train, sample_weight=weights, steps=200, seed=0)
    assert report.mean_error < 0.02
    with pytest.warns(kr.FitWarning) as caught:
        kr.diagnostics.diagnose(rbm, TWO.train, steps=200, seed=0)
    assert "A lost mode" in said(caught)


def test_grey_levels_and_gaps_draw_no_warning():
    x = 0.15 + 0.7 * TWO.train
    x[np.random.default_rng(0).random(x.shape) < 0.2] = np.nan
    assert np.ptp(fitted(x, allow_missing=True).predict(x), axis=0).max() > 0.5


def test_samples_that_are_all_alike_are_not_passed_over():
    rbm = kr.RBM.from_parameters(np.zeros((12, 2)), np.full(12, 30.0), np.zeros(2))
    with pytest.warns(kr.FitWarning) as caught:
        report = kr.diagnostics.diagnose(rbm, patterns(100), steps=10, seed=0)
    assert np.isnan(report.pair_correlation)
    assert "A collapse" in said(caught)


@pytest.mark.both
@pytest.mark.filterwarnings("ignore::keras_rbm.FitWarning")
def test_the_check_changes_nothing():
    checked, plain = compiled(), compiled()
    plain.layer.store.checks_health = False
    for rbm in (checked, plain):
        rbm.fit(patterns(200), verbose=0)
    assert_same(whole_state(checked), whole_state(plain))
    assert_same(*([array(rbm.layer.store.call_key(None))] for rbm in (checked, plain)))


def test_a_weighted_comparison_equals_that_with_repeated_rows():
    samples, x = patterns(100, seed=1), patterns(60)
    counts = np.random.default_rng(0).integers(4, size=60)
    weighted = kr.diagnostics.compare(samples, x, sample_weight=counts / 7)
    repeated = kr.diagnostics.compare(samples, x.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.means, repeated.means, atol=1e-6)
    np.testing.assert_allclose(weighted.pairs, repeated.pairs, atol=1e-6)


def test_the_divergence_is_that_of_two_gaussians():
    laws = multivariate_normal([1, 0], [[2, 1], [1, 2]]), multivariate_normal([0, 0], np.eye(2))
    data, draws = (law.rvs(50_000, random_state=i) for i, law in enumerate(laws))
    exact = np.mean(laws[0].logpdf(data) - laws[1].logpdf(data))
    assert statistics.divergence(data, draws, 2) == pytest.approx(exact, rel=0.08)


def test_the_reservoir_follows_the_weights_over_all_batches():
    x, weights = np.arange(1000)[:, None], np.linspace(0, 1, 1000) ** 2
    batches = [Batch(x[i : i + 10], None, weights[i : i + 10]) for i in range(0, 1000, 10)]
    drawn = np.concatenate([reservoir.drawn(batches, 200, seed) for seed in range(50)])
    assert len(drawn) == 10_000
    found = np.bincount(drawn.ravel() // 200) / len(drawn)
    np.testing.assert_allclose(found, weights.reshape(5, -1).sum(1) / weights.sum(), atol=0.015)
