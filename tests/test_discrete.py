"""Spin, categorical and mixed units against enumeration."""

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import keras_rbm as kr
from keras_rbm.units import Categorical, Mixed
from tests.support import assert_exact_step, compiled
from tests.tables import BIT, SPIN, Table, potts

MIXED = Mixed([Categorical(3), ("spin", 2), "bernoulli"])
KINDS = {
    "spins": ("spin", [SPIN] * 4, "spin", [SPIN] * 2),
    "potts": (Categorical(3), [potts(3)] * 3, Categorical(4), [potts(4)] * 2),
    "mixed": (MIXED, [potts(3), SPIN, SPIN, BIT], "bernoulli", [BIT] * 3),
}


def pair(kind, **options):
    visible, below, hidden, above = KINDS[kind]
    table = Table.random(below, above, scale=0.7)
    options |= {"visible": visible, "hidden": hidden, "seed": 0}
    return table, kr.RBM.from_parameters(**table.parameters[0], **options)


@pytest.mark.core
@pytest.mark.parametrize("kind", ["spins", "potts", "mixed"])
def test_likelihoods_features_and_samples_agree_with_enumeration(kind):
    table, rbm = pair(kind)
    x = table.rows
    assert rbm.log_partition().value == pytest.approx(table.log_z, abs=1e-4)
    np.testing.assert_allclose(rbm.log_likelihood(x).per_row, np.log(table.visible), atol=1e-4)
    assert rbm.log_partition("ais", steps=100).value == pytest.approx(table.log_z, abs=0.05)
    np.testing.assert_allclose(rbm.predict(x), table.hidden_means(x), atol=1e-5)
    assert table.distance(rbm.sample(40_000, steps=40)) < 0.015


@pytest.mark.parametrize("kind", ["spins", "potts"])
def test_the_pseudo_likelihood_agrees_with_enumeration(kind):
    table, rbm = pair(kind)
    x, expected = table.rows, 0
    for column in np.eye(x.shape[1], dtype=bool):
        expected += np.log(table.visible) - table.log_probability(np.where(column, np.nan, x))
    np.testing.assert_allclose(rbm.pseudo_likelihood(x), expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_step_with_long_chains_is_the_exact_gradient(kind):
    table, rbm = pair(kind, sampler=kr.samplers.PersistentCD(50, chains=50_000), centered=False)
    x = table.rows[::5]
    rbm.layer.adapt(x)
    np.testing.assert_allclose(table.of(rbm).visible, table.visible, rtol=1e-4)
    assert_exact_step(rbm, table.of(rbm), x)


@pytest.mark.core
def test_codes_go_in_and_come_out_and_the_gauge_holds():
    truth = Table.random([potts(3)] * 4, [BIT] * 2, scale=2)
    x = truth.draw(4000).astype("uint8").reshape(-1, 2, 2)
    rbm = compiled(3, visible="categorical")
    rbm.fit(x, epochs=40, verbose=0)
    found = rbm.get_parameters()
    assert abs(found["kernel"].reshape(4, 3, 3).sum(1)).max() < 1e-4 < abs(found["kernel"]).mean()
    assert abs(found["visible_bias"].reshape(4, 3).sum(1)).max() < 1e-3
    learnt = Table([[potts(3)] * 4, [BIT] * 3], [found])
    assert truth.visible @ np.log(truth.visible / learnt.visible) < 0.03

    codes, shares = rbm.reconstruct(x), rbm.reconstruct(x, probabilities=True)
    assert (codes.dtype, rbm.sample(2, steps=2).dtype) == ("int32", "int32")
    np.testing.assert_array_equal(codes, shares.argmax(axis=3))
    np.testing.assert_allclose(shares.sum(axis=3), 1, atol=1e-5)
    assert rbm.get_config()["visible"]["config"]["categories"] == 3


def test_a_dbm_with_three_types_has_the_enumerated_partition_function_and_law():
    table = Table.random([potts(3)] * 2, [SPIN] * 2, [potts(2)] * 2, scale=0.7)
    options = {"visible": Categorical(3), "hidden": ["spin", Categorical(2)], "seed": 0}
    dbm = kr.DBM.from_parameters(table.parameters, **options)
    assert dbm.log_partition().value == pytest.approx(table.log_z, abs=1e-4)
    assert (dbm.log_likelihood(table.rows).per_row < np.log(table.visible) + 1e-4).all()
    assert table.distance(dbm.sample(20_000, steps=40)) < 0.015
    dbm.layer.adapt(table.rows)  # Which fixes the gauge.
    np.testing.assert_allclose(table.of(dbm).joint, table.joint, rtol=1e-4)
    assert abs(dbm.get_parameters()[1]["kernel"].reshape(2, 2, 2).sum(2)).max() < 1e-5


def test_a_table_of_real_and_categorical_columns_is_a_mixture():
    rng = np.random.default_rng(0)
    kernel, bias, hidden = rng.normal(size=(4, 1)), np.array([0.3, -1, 0.5, 40]), np.array([-2.0])
    kernel[3] = 0.05
    options = {"visible": Mixed([Categorical(3), "gaussian"]), "visible_scale": [1, 1, 1, 2]}
    rbm = kr.RBM.from_parameters(kernel, bias, hidden, seed=0, **options)
    logits, centres = bias[:3] + [[0], [1]] * kernel[:3, 0], 40 + 2 * np.array([0, 0.05])
    log_weights = logits + ([0, hidden[0]] + (centres / 2) ** 2 / 2)[:, None]
    log_weights -= logsumexp(log_weights)
    x = np.c_[rng.integers(3, size=20), rng.normal(40, 2, size=20)]
    parts = log_weights[:, x[:, 0].astype(int)] + norm(centres[:, None], 2).logpdf(x[:, 1])
    for method, tolerance in (("exact", 1e-3), ("ais", 0.05)):
        found = rbm.log_likelihood(x, method, steps=200).per_row
        np.testing.assert_allclose(found, logsumexp(parts, axis=0), atol=tolerance)
    np.testing.assert_allclose(rbm.get_parameters()["visible_bias"], bias, rtol=1e-5)


def test_each_categorical_column_of_a_table_counts_its_own_categories():
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [4, 0, 2], "c": [0.5, 9.0, -2.0]})
    layer = kr.layers.RBMLayer(2, visible=Mixed(["categorical", "categorical", "gaussian"]))
    layer.adapt(frame)
    assert layer.get_parameters()["kernel"].shape == (2 + 5 + 1, 2)


def fit(visible, x):
    compiled(visible=visible).fit(x, verbose=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(Categorical(21), [[0, 3.5]]), "from 0 to 20; received 3.5"),
        (lambda: fit(Categorical(21), [[0, 21]]), "from 0 to 20; received 21"),
        (lambda: fit(Categorical(21), [[0, 3 + 1e-9]]), "whole codes"),
        (lambda: fit("categorical", [[0, -1]]), "received -1.*NaN"),
        (lambda: fit("categorical", [[0, 10**6]]), r"0 to 999.*Categorical\(count\)"),
        (lambda: fit("categorical", [[0, np.inf]]), "infinity"),
        (lambda: fit("categorical", [[0, 1], [2]]), "ragged"),
        (lambda: fit("spin", [[0, 1]]), r"2 \* x - 1"),
        (lambda: fit(MIXED, [[2, 1, -1, 7]]), "Column 3: Bernoulli.*7 to 7"),
        (lambda: fit(MIXED, [[2, 1, -1]]), "types for 4 columns; received rows of 3"),
        (lambda: kr.RBM(2, visible="categorical").build((None, 3)), "has seen none"),
        (lambda: kr.RBM(2, hidden="categorical"), r"Categorical\(4\)"),
        (lambda: kr.RBM(2, hidden=MIXED), "are visible units"),
        (lambda: kr.RBM(2, visible=Mixed(["spike_slab"])), "are hidden units"),
        (lambda: Mixed("gaussian"), "must list types"),
        (lambda: Mixed([MIXED]), "cannot hold another"),
        (lambda: Categorical(1), "from 2 to"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_late_bad_code_in_a_stream_names_its_column():
    good, bad = np.array([[2.0, 1, -1, 0]]), np.array([[3.0, 1, -1, 0]])
    rbm = compiled(visible=MIXED, optimizer=keras.optimizers.SGD())
    rbm.layer.adapt(good)
    with pytest.raises(ValueError, match=r"Column 0: .* 0 to 2; received 3"):
        rbm.fit(iter([good, bad]), verbose=0)
