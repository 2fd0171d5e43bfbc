"""Sample weights."""

import keras
import numpy as np
import pytest

import keras_rbm as kr
from tests.support import assert_exact_step, assert_same, compiled, patterns, whole_state
from tests.tables import BIT, Table

X = patterns(24)
WEIGHTS = np.random.default_rng(0).random(24) * (np.arange(24) % 3 > 0) * (np.arange(24) > 5)
SPOILT = np.where(WEIGHTS[:, None] > 0, X, np.nan)
TABLE = Table.random([BIT] * 4, [BIT] * 2)


def batches(x, weights=WEIGHTS):
    return [(x[i : i + 6], np.zeros(6), weights[i : i + 6]) for i in range(0, len(x), 6)]


@pytest.mark.parametrize("kind", [kr.samplers.PersistentCD, kr.samplers.ContrastiveDivergence])
def test_a_step_is_the_exact_gradient_of_the_weighted_likelihood(kind):
    sampler = kind(50, chains=50_000) if kind.persistent else kind(50)
    rbm = kr.RBM.from_parameters(**TABLE.parameters[0], sampler=sampler, centered=False, seed=0)
    assert_exact_step(rbm, TABLE, TABLE.rows[::3], [5, 1, 0, 2, 30, 1], copies=30_000)


def test_chains_from_the_batch_have_its_weights_though_the_sampler_keeps_a_state():
    class Counting(kr.samplers.ContrastiveDivergence):
        persistent = False

        def initial_state(self, machine):
            return {"count": np.zeros(())}

        def step(self, machine, state, positive, key):
            return super().step(machine, {}, positive, key)[0], {"count": state["count"] + 1}, {}

    found = [compiled(sampler=sampler) for sampler in (Counting(), "cd")]
    for rbm in found:
        rbm.fit(X, sample_weight=WEIGHTS, epochs=3, verbose=0)
    np.testing.assert_allclose(*(rbm.get_parameters()["kernel"] for rbm in found), atol=1e-6)


def test_small_batches_do_not_favour_light_rows():
    rbm = compiled(1)
    x, weights = np.tile([[0.0], [1.0]], (50, 1)), np.tile([1, 9], 50)
    rbm.fit(x, sample_weight=weights, batch_size=1, epochs=20, verbose=0)
    assert np.exp(rbm.log_likelihood([[1]]).value) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("model", [kr.RBM, kr.DBN])
def test_an_arrays_rows_of_weight_zero_might_as_well_be_absent(model):
    kept = WEIGHTS > 0
    models = [model(3 if model is kr.RBM else [3, 2], seed=0) for _ in range(2)]
    for each, x, weights in zip(
        models, (SPOILT, X[kept]), (WEIGHTS, 8 * WEIGHTS[kept]), strict=True
    ):
        each.compile()
        each.fit(x, sample_weight=weights, batch_size=6, epochs=2, verbose=0)
    assert_same(*map(whole_state, models))


@pytest.mark.parametrize("sampler", [pytest.param("cd", marks=pytest.mark.core), "fpcd"])
def test_a_streams_rows_of_weight_zero_may_hold_anything(sampler, tf):
    dataset = tf.data.Dataset.from_tensor_slices((SPOILT, np.zeros(24), WEIGHTS)).batch(6)
    streams = dataset, iter(batches(np.where(np.isnan(SPOILT), 1 - X, X))[1:])
    models = [compiled(optimizer=keras.optimizers.Adam(0.1), sampler=sampler) for _ in streams]
    logs = [m.fit(x, verbose=0).history for m, x in zip(models, streams, strict=True)]
    for first, second in zip(*map(whole_state, models), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-6)
    assert logs[0]["loss"] == pytest.approx(logs[1]["loss"])
    assert int(models[0].optimizer.iterations.numpy()) == 3


@pytest.mark.parametrize("factor", [1e-200, 7.0, 1e200])
def test_only_the_ratios_of_the_weights_matter(factor):
    models = [compiled(3) for _ in range(2)]
    for model, weights in zip(models, (WEIGHTS, factor * WEIGHTS), strict=True):
        model.fit(X, sample_weight=weights, batch_size=6, epochs=2, verbose=0)
    for first, second in zip(*map(whole_state, models), strict=True):
        np.testing.assert_allclose(first, second, atol=1e-5)


def test_whole_weights_start_and_score_a_model_as_repeated_rows_do():
    counts = np.arange(24) % 4
    x = X * np.arange(1, 25)[:, None]
    weighted, repeated = (compiled(visible="gaussian", sampler="pcd") for _ in range(2))
    weighted.layer.adapt((x, None, counts))
    repeated.layer.adapt(x.repeat(counts, axis=0))
    for name, value in repeated.get_parameters().items():
        np.testing.assert_allclose(weighted.get_parameters()[name], value, atol=1e-4)
    options = {"verbose": 0, "return_dict": True, "batch_size": 9}
    expected = weighted.evaluate(x.repeat(counts, axis=0), **options)["reconstruction_error"]
    found = weighted.evaluate(x, sample_weight=counts, **options)["reconstruction_error"]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X, {"sample_weight": -WEIGHTS}, "not negative"),
        (X, {"sample_weight": WEIGHTS * np.nan}, "must be finite"),
        (X, {"sample_weight": WEIGHTS[1:]}, r"shape \(24,\); received float64 of shape \(23,\)"),
        (X, {"sample_weight": 0 * WEIGHTS}, "above 0"),
        (iter(batches(X, 0 * WEIGHTS)), {}, "above 0"),
        (iter(batches(X)), {"sample_weight": WEIGHTS}, "needs an array"),
        (iter([{"bits": X, "sample_weight": -WEIGHTS}]), {}, "not negative"),
        (X, {"class_weight": {0: 1}}, "Pass `sample_weight`"),
    ],
)
def test_bad_weights_are_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        compiled().fit(x, **options)
