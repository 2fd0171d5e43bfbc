"""Missing values: imputation, clamped samples, the gradient and the bound."""

import keras
import numpy as np
import pytest
from scipy.stats import bernoulli

import keras_rbm as kr
from keras_rbm import random
from keras_rbm.core import missing
from keras_rbm.samplers.base import Positive
from keras_rbm.units import Categorical, Mixed
from tests.support import (
    array,
    assert_exact_step,
    assert_same,
    compiled,
    patterns,
    tensor,
    whole_state,
)
from tests.tables import BIT, SPIN, Table, potts

UNITS = [potts(3), SPIN, BIT, BIT]
VISIBLE = Mixed([Categorical(3), "spin", ("bernoulli", 2)])
TABLE = Table.random(UNITS, [BIT] * 3)


def holed(x, share=0.5, seed=1):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


X = np.vstack([holed(TABLE.draw(10)), np.full(4, np.nan), TABLE.rows[0]])


def rbm(table=TABLE, **options):
    return kr.RBM.from_parameters(**table.parameters[0], visible=VISIBLE, seed=0, **options)


@pytest.mark.parametrize("deep", [pytest.param(False, marks=pytest.mark.core), True])
def test_imputed_marginals_and_clamped_draws_agree_with_enumeration(deep):
    table = Table.random(UNITS, [BIT] * 3, [BIT] * 2) if deep else TABLE
    model = kr.DBM.from_parameters(table.parameters, visible=VISIBLE, seed=0) if deep else rbm()
    means = model.impute(X, steps=4000, probabilities=True)
    np.testing.assert_allclose(means, table.conditional(X) @ table.signals[0], atol=0.03)
    filled = model.impute(X, steps=4000)
    np.testing.assert_array_equal(np.where(np.isnan(X), np.nan, filled), X)
    np.testing.assert_array_equal(filled[:, 0], means[:, :3].argmax(axis=1))

    row = np.array([[np.nan, np.nan, 1, np.nan]])
    drawn = model.sample(clamp=row.repeat(20_000, axis=0), steps=40)
    assert abs(table.matches(drawn).mean(0) - table.conditional(row)).sum() / 2 < 0.015


def test_a_dbn_imputes_by_its_own_law_and_bounds_its_likelihood():
    lower, upper = Table.random([BIT] * 4, [BIT] * 3), Table.random([BIT] * 3, [BIT] * 2, seed=1)
    dbn = kr.DBN.from_parameters([*lower.parameters, *upper.parameters], seed=0, allow_missing=True)
    x = holed(lower.draw(8))
    below = lower.conditional(x) @ lower.rows
    lower.visible = lower.joint / lower.joint.sum(axis=0) @ upper.visible  # Now the DBN's law.
    expected = lower.conditional(x) @ lower.rows
    assert abs(below - expected).max() > 0.1
    np.testing.assert_allclose(dbn.impute(x, steps=10_000), expected, atol=0.03)
    assert dbn.log_likelihood(x.repeat(100, axis=0)).value < lower.log_probability(x).mean()


def test_the_gradient_sums_missing_values_out():
    sampler = kr.samplers.PersistentCD(50, chains=50_000)
    model = rbm(sampler=sampler, centered=False, allow_missing=True, missing_steps=30)
    model.layer.adapt(X)
    assert_exact_step(model, TABLE.of(model), X, copies=5000)


@pytest.mark.core
def test_missing_values_start_from_the_chains_that_suit_the_observed_values():
    # Two modes that no sweep leaves. A quarter of the chains are in the one with every bit on.
    frozen = kr.RBM.from_parameters(np.full((9, 1), 2 * np.log(9)), np.full(9, -np.log(9)), [-19.8])
    chains = None, tensor(np.arange(100)[:, None] < 25)
    x = np.full((2, 5000, 9), np.nan)
    x[1, :, 0] = 1  # Nine times as likely in that mode.
    drawn = missing.draw(frozen.machine(), tensor(x.reshape(-1, 9)), chains, 1, random.key(0))
    shares = (array(drawn).reshape(x.shape).mean(axis=-1) > 0.5).mean(axis=-1)
    np.testing.assert_allclose(shares, [0.25, 0.75], atol=0.02)


@pytest.mark.parametrize(
    ("bias", "shares"), [pytest.param(-20, [0.3, 0, 0.2], marks=pytest.mark.core), (-29, 0)]
)
def test_chains_restart_by_weights_and_missing_values_only_from_clearly_likelier_rows(bias, shares):
    # Each visible unit copies its own hidden one, so a chain stays where it is put.
    frozen = kr.RBM.from_parameters(60 * np.eye(3), np.full(3, -30), np.full(3, bias))
    rows, zeros = tensor(np.eye(3)), tensor(np.zeros((20_000, 3)))
    positive = Positive((rows, rows), tensor([3, 0, 1]), tensor([0.4, 1, 0.8]))
    negative, _, _ = kr.samplers.PersistentCD(chains=20_000).step(
        frozen.machine(), {"chains_0": zeros, "chains_1": zeros}, positive, random.key(0)
    )
    np.testing.assert_allclose(array(negative[0]).mean(0), shares, rtol=0.04)


def test_missing_values_do_not_upset_the_odds_between_clusters():
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1)) < 0.2) ^ (rng.random((2000, 8)) < 0.03)
    model = compiled(3, allow_missing=True)
    model.fit(holed(x, 0.3), epochs=100, verbose=0)
    entropy = bernoulli.entropy(0.2) + 8 * bernoulli.entropy(0.03)
    assert model.log_likelihood(x).value > -entropy - 0.5  # Independent columns lose 2.6 nats.


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.optimised
def test_digits_that_are_mostly_missing_do_not_drive_training_into_a_false_mode(deep, data_folder):
    with np.load(data_folder / "oracles/mnist_binarized_salakhutdinov_murray.npz") as file:
        whole = np.unpackbits(file["train"][::3], axis=1)
    x, options = holed(whole, 0.8), {"allow_missing": True, "seed": 0}
    model = kr.DBM([200, 100], **options) if deep else kr.RBM(200, **options)
    model.compile()
    model.fit(x[200:], epochs=3, verbose=0)
    guesses = model.impute(x[:200], runs=1), np.nanmean(x, axis=0)
    own, means = (np.mean((guess - whole[:200])[np.isnan(x[:200])] ** 2) for guess in guesses)
    assert own < 0.9 * means  # A false mode gives three times the error of the means.


def test_the_likelihood_of_a_partial_row_is_a_close_lower_bound():
    table = Table.random(UNITS, [BIT] * 3, scale=0.4)
    model = rbm(table, allow_missing=True)
    found = model.log_likelihood(X)
    shortfall = table.log_probability(X) - found.per_row
    assert found.is_bound
    assert -1e-5 < shortfall.min() < 1e-5 < shortfall.max() < 0.2
    assert not model.log_likelihood(table.rows).is_bound
    np.testing.assert_allclose(model.predict(X), table.hidden_means(X), atol=0.03)
    with pytest.raises(ValueError, match="whole rows"):
        model.log_likelihood(X, "raise")


def test_training_around_missing_values_recovers_the_law_and_ignores_what_a_mask_hides():
    truth = Table.random([BIT] * 6, [BIT] * 2, scale=2.5)
    x = truth.draw(4000)
    hidden = np.isnan(holed(x))
    first, second = (
        compiled(3, kr.optimizers.DecayingRMSprop(0.05), allow_missing=True) for _ in range(2)
    )
    first.fit(np.where(hidden, np.nan, x), epochs=30, verbose=0)
    second.fit(np.ma.array(np.where(hidden, 7, x), mask=hidden), epochs=30, verbose=0)
    assert_same(whole_state(first), whole_state(second))
    learnt = Table([[BIT] * 6, [BIT] * 3], [first.get_parameters()])
    assert truth.visible @ np.log(truth.visible / learnt.visible) < 0.05


def test_allowing_missing_values_changes_nothing_where_there_are_none():
    models = [compiled(allow_missing=allowed) for allowed in (False, True)]
    for model in models:
        model.fit(patterns(50), batch_size=10, verbose=0)
    for plain, allowing in zip(*map(whole_state, models), strict=True):
        np.testing.assert_allclose(allowing, plain, atol=1e-6)


def test_rows_and_columns_with_no_values_give_finite_results(tmp_path, tf):
    x = np.c_[np.random.default_rng(0).normal(1000, 1, (30, 2)), np.arange(30) % 3, np.zeros(30)]
    x[:, [1, 3]] = x[4] = np.nan
    visible = Mixed([("gaussian", 2), "categorical", "categorical"])
    model = compiled(visible=visible, allow_missing=True, missing_steps=2, sampler="pcd")
    logs = model.fit(x, epochs=2, verbose=0).history
    filled = model.impute(x)
    assert np.isfinite([*logs.values()]).all()
    assert np.isfinite([*filled.flat, model.log_likelihood(x).value]).all()
    np.testing.assert_array_equal(filled[:4, 0], x[:4, 0])  # In double precision.
    assert filled[4, 0] == pytest.approx(1000, abs=1)

    model.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    for name, method in {"serve": model.predict, "reconstruct": model.reconstruct}.items():
        np.testing.assert_allclose(getattr(served, name)(x.astype("float32")), method(x), atol=1e-3)
    model.to_classifier(2).save(tmp_path / "classifier.keras")
    loaded = keras.saving.load_model(tmp_path / "classifier.keras")
    features = keras.Model(loaded.input, loaded.get_layer("features").output)
    np.testing.assert_allclose(features.predict(x, verbose=0), model.predict(x), atol=1e-3)
