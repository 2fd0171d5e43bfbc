"""Keras's mixed-precision policies."""

import keras
import numpy as np
import pytest
from keras import ops

import keras_rbm as kr
from keras_rbm import backend
from keras_rbm.couplings.dense import Dense
from tests.oracle import Oracle
from tests.support import array, compiled, patterns, rbm_of, tensor

HALVES = ["bfloat16", "float16"]


def rounded(x, dtype):
    return array(ops.cast(ops.cast(tensor(x), dtype), "float32")).astype("float64")


@pytest.mark.both
@pytest.mark.parametrize("half", HALVES)
def test_a_product_rounds_its_factors_and_not_its_sum_or_a_tiny_gradient(half):
    rng = np.random.default_rng(0)
    x, kernel, upstream = rng.random((5, 300)), rng.normal(size=(300, 4)), rng.random((5, 4))

    def up(kernel):
        return Dense().bind(kernel=kernel).in_half_precision(half).up(tensor(x))

    field = array(up(tensor(kernel)))
    np.testing.assert_allclose(field, rounded(x, half) @ rounded(kernel, half), atol=2e-5)
    assert abs(field - x @ kernel).max() > 1e-3
    _, (gradient,) = backend.differentiate(
        lambda values: ops.sum(up(values[0]) * tensor(1e-9 * upstream)), [tensor(kernel)]
    )
    np.testing.assert_allclose(array(gradient), 1e-9 * x.T @ upstream, rtol=0.01)


@pytest.mark.parametrize(
    ("half", "sampler"),
    [("bfloat16", "pt"), pytest.param("float16", "pcd", marks=pytest.mark.core)],
)
def test_it_trains_as_well_as_float32_does(half, sampler):
    x = patterns(200)
    full, mixed = (compiled(sampler=sampler, dtype=d) for d in ("float32", f"mixed_{half}"))
    for rbm in (full, mixed):
        rbm.fit(x, epochs=200, verbose=0)
    assert mixed.log_likelihood(x).value == pytest.approx(full.log_likelihood(x).value, abs=0.1)
    assert not np.array_equal(*(rbm.get_parameters()["kernel"] for rbm in (full, mixed)))
    assert {weight.dtype for weight in mixed.weights if weight.trainable} == {"float32"}
    assert (mixed.predict(x).dtype.name, mixed.free_energy(x).dtype) == (half, np.float32)


def test_likelihoods_and_samples_use_the_full_weights():
    oracle, x = Oracle.random((6, 4), scale=3), patterns(10, 6)
    full, mixed = rbm_of(oracle), rbm_of(oracle, dtype="mixed_bfloat16")
    np.testing.assert_allclose(
        mixed.log_likelihood(x).per_row, oracle.log_probability(x), atol=1e-4
    )
    assert len({rbm.log_partition("ais", steps=50, seed=0).value for rbm in (full, mixed)}) == 1
    np.testing.assert_array_equal(*(rbm.sample(100, seed=0) for rbm in (full, mixed)))


def test_the_global_policy_reaches_a_layer_and_pretraining(monkeypatch):
    x, dtypes = patterns(20), []
    product = backend.rounded_product
    monkeypatch.setattr(
        backend, "rounded_product", lambda *given: dtypes.append(given[2]) or product(*given)
    )
    keras.config.set_dtype_policy("mixed_float16")
    try:
        layer, dbm = kr.layers.RBMLayer(3, generative_weight=0.1), kr.DBM([3, 2])
        model = keras.Sequential([keras.Input((12,)), layer, keras.layers.Dense(1)])
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile("sgd", "mse")
    for train in (lambda: model.fit(x, x[:, 0], verbose=0), lambda: dbm.pretrain(x, verbose=0)):
        dtypes.clear()
        assert np.isfinite(train().history["loss"]).all()
        assert set(map(keras.backend.standardize_dtype, dtypes)) == {"float16"}
