import keras
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import bernoulli
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import keras_rbm as kr
from keras_rbm.samplers import FastPersistentCD, ParallelTempering, PersistentCD
from tests.oracle import Oracle, all_states, frequencies
from tests.support import (
    SAMPLERS,
    array,
    assert_same,
    compiled,
    patterns,
    rbm_of,
    trained,
    whole_state,
)


def parameters(model):
    return list(model.get_parameters().values())


def weight(model, name):
    return array(next(w for w in model.weights if w.name == name))


@pytest.mark.parametrize(
    ("sampler", "centered"),
    [
        (PersistentCD(100, chains=50_000), False),
        (PersistentCD(100, chains=50_000), True),
        (kr.samplers.ContrastiveDivergence(100), False),
        (FastPersistentCD(100, chains=50_000), False),
        (ParallelTempering(2, steps=100, chains=50_000), False),
    ],
    ids=repr,
)
@pytest.mark.core
def test_an_sgd_step_with_long_chains_is_the_exact_gradient(sampler, centered):
    oracle = Oracle([[[2, -2], [-2, 2], [2, 2]]], [[0.3, -0.2, -2], [-1, -0.5]])
    x = Oracle.random((3, 2), seed=1).draw(50_000)
    rbm = rbm_of(oracle, sampler=sampler, centered=centered)
    rbm.compile(keras.optimizers.SGD(1.0))
    rbm.fit(x, batch_size=len(x), verbose=0)

    g_w, g_a, g_b = map(
        np.subtract, oracle.statistics(frequencies(x)), oracle.statistics(oracle.visible)
    )
    if centered:
        o = x.mean(0)
        c = expit(o @ oracle.kernels[0] + oracle.biases[1])
        g_w = g_w - np.outer(o, g_b) - np.outer(g_a, c)
        g_a, g_b = g_a - g_w @ c, g_b - o @ g_w
    starts = [*oracle.kernels, *oracle.biases]
    for end, start, gradient in zip(parameters(rbm), starts, (g_w, g_a, g_b), strict=True):
        np.testing.assert_allclose(end - start, gradient, atol=0.01)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_sampler_learns_a_known_distribution(sampler):
    truth = Oracle.two_modes(6, 2, strength=2.0)
    x = truth.draw(4000)
    rbm = compiled(6, sampler=sampler)
    history = rbm.fit(x, epochs=60, verbose=0).history

    def divergence(law):
        return truth.visible @ np.log(truth.visible / law)

    v, mean = all_states(6), x.mean(0)
    independent = np.prod(np.where(v, mean, 1 - mean), axis=1)
    assert divergence(Oracle.of(rbm).visible) < 0.03 < 0.1 < divergence(independent)
    expected = {"loss", "pseudo_likelihood", "reconstruction_error"}
    assert set(history) == expected | (
        {"swap_rate", "round_trip_rate"} if sampler == "pt" else set()
    )


def test_inverted_data_is_learnt_as_well():
    x, held_out = train_test_split(load_digits().data >= 12, random_state=0)
    plain = trained(x, 16, epochs=100).log_likelihood(held_out).value
    inverted = trained(~x, 16, epochs=100).log_likelihood(~held_out).value
    independent = trained(x, 16, epochs=0).log_likelihood(held_out).value
    assert min(plain, inverted) > independent + 3
    assert plain == pytest.approx(inverted, abs=0.3)


@pytest.mark.parametrize("centered", [True, False])
def test_the_first_fit_starts_the_biases_from_the_data_and_later_ones_do_not(centered):
    x = patterns(300, 8)
    rbm = compiled(3, keras.optimizers.SGD(0.0), centered=centered)
    rbm.fit(x, verbose=0)
    oracle, start = Oracle.of(rbm), parameters(rbm)
    np.testing.assert_allclose(oracle.joint @ oracle.layers[0], x.mean(0), atol=1e-3)

    # The offsets move to the new data, and with a rate of zero the model must not.
    rbm.fit(1 - x, epochs=200, verbose=0)
    np.testing.assert_allclose(weight(rbm, "visible_mean"), 1 - x.mean(0), atol=0.02)
    for now, then in zip(parameters(rbm), start, strict=True):
        np.testing.assert_allclose(now, then, atol=1e-5)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(("rows", "batch_size"), [(11, 4), (3, 32)])
def test_every_row_is_used_and_the_chains_keep_their_number(sampler, rows, batch_size):
    # Only row i has a 1 in column i, and no chain does, so bias i moves only if the row is used.
    rbm = kr.RBM.from_parameters(np.zeros((rows, 2)), np.full(rows, -30), [0, 0], sampler=sampler)
    rbm.compile(keras.optimizers.SGD(1.0))
    shapes = [w.shape for w in rbm.weights]
    rbm.fit(np.eye(rows), batch_size=batch_size, verbose=0)
    assert np.all(weight(rbm, "visible_centered_bias") > -30 + 0.9 / min(rows, batch_size))
    assert [w.shape for w in rbm.weights] == shapes
    assert weight(rbm, "step") == -(-rows // batch_size)


def test_constant_columns_leave_everything_finite():
    x = patterns(200)
    x[:, 0], x[:, 1] = 0, 1
    rbm = trained(x, epochs=200)
    assert all(np.isfinite(value).all() for value in whole_state(rbm))
    independent = -bernoulli.entropy(x.mean(axis=0)).sum()
    assert rbm.log_likelihood(x).value > independent + 1.5
    # A value that never occurred is unlikely, but not impossible.
    changed = np.c_[1 - x[:, :2], x[:, 2:]]
    odds = rbm.log_likelihood(x).value - rbm.log_likelihood(changed).value
    assert 2 * np.log(len(x)) < odds < 2 * np.log(100 * len(x))


@pytest.mark.parametrize("optimizer", [keras.optimizers.SGD, keras.optimizers.Adam])
def test_divergence_stops_training_with_finite_weights(optimizer):
    rbm = compiled(optimizer=optimizer(3e38))
    with pytest.raises(FloatingPointError, match=r"diverged.*lower learning rate"):
        rbm.fit(patterns(500), epochs=3, batch_size=10, verbose=0)
    assert all(np.isfinite(value).all() for value in whole_state(rbm))


@pytest.mark.both
def test_evaluation_gives_real_values_averaged_over_rows():
    x = patterns(53, 8)
    rbm = trained(patterns(500, 8), epochs=10)
    oracle, p = Oracle.of(rbm), rbm.get_parameters()
    error = np.mean((x - expit(oracle.hidden_means(x) @ p["kernel"].T + p["visible_bias"])) ** 2)
    logs = [rbm.evaluate(x, batch_size=size, verbose=0, return_dict=True) for size in (10, 53)]
    assert logs[0] == pytest.approx(logs[1], abs=1e-5)
    assert logs[0]["reconstruction_error"] == pytest.approx(error, abs=1e-5)
    assert logs[0]["pseudo_likelihood"] == pytest.approx(oracle.pseudo_likelihood(x).mean(), 1e-4)
    assert rbm.evaluate(x, verbose=0) == pytest.approx(
        [logs[0][n] for n in rbm.metrics_names], 1e-4
    )
    assert rbm.test_on_batch(x, return_dict=True) == pytest.approx(logs[0], abs=1e-5)


def test_a_large_model_logs_true_values_from_a_share_of_its_batches():
    x = np.tile(patterns(1, 400), (70, 1))
    rbm = kr.RBM.from_parameters(np.zeros((400, 250)), np.zeros(400), np.zeros(250))
    rbm.compile(keras.optimizers.SGD(0.0))
    history = rbm.fit(x, batch_size=10, epochs=2, verbose=0).history
    assert history["reconstruction_error"] == pytest.approx([0.25] * 2)
    assert history["pseudo_likelihood"] == pytest.approx([-400 * np.log(2)] * 2, rel=1e-5)


def test_looking_at_a_model_does_not_change_how_it_trains():
    x = patterns(200)
    plain, watched = compiled(sampler="pt"), compiled(sampler="pt")
    plain.fit(x, epochs=3, verbose=0)
    look = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: (watched.sample(2, steps=2), watched.predict(x))
    )
    likelihood = kr.callbacks.LogLikelihood(x, method="ais", steps=10)
    watched.fit(x, epochs=3, verbose=0, validation_data=x[:30], callbacks=[likelihood, look])
    watched.evaluate(x, verbose=0)
    assert_same(whole_state(plain), whole_state(watched))
    assert "val_swap_rate" not in watched.history.history


def test_any_optimiser_schedule_regulariser_and_constraint_apply():
    oracle, x = Oracle.random((5, 3)), patterns(50, 5)
    kernels = []
    for options in ({}, {"kernel_regularizer": keras.regularizers.L2(0.5)}):
        rbm = rbm_of(oracle, **options)
        rbm.compile(keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)))
        rbm.fit(x, verbose=0)
        kernels.append(rbm.get_parameters()["kernel"])
    np.testing.assert_allclose(kernels[1] - kernels[0], -0.1 * oracle.kernels[0], atol=1e-6)

    rbm = rbm_of(oracle, kernel_constraint="non_neg")
    rbm.compile("adamw")
    rbm.fit(x, verbose=0)
    assert rbm.get_parameters()["kernel"].min() == 0


@pytest.mark.both
@pytest.mark.parametrize(
    "options", [{"jit_compile": False}, {"run_eagerly": True}, {"steps_per_execution": 2}], ids=str
)
def test_every_way_of_running_the_step_gives_the_same_model(options):
    x = patterns(25)
    other = kr.RBM(4, seed=0)
    other.compile(**options)
    other.fit(x, batch_size=10, validation_data=x, verbose=0)
    for a, b in zip(parameters(other), parameters(trained(x, batch_size=10)), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_the_default_is_compiled_with_xla():
    rbm = trained(patterns(10))
    assert rbm.jit_compile
    assert rbm.steps_per_execution > 1


def test_train_on_batch_learns_before_and_after_fit():
    x = patterns(100)
    rbm = compiled()
    errors = [rbm.train_on_batch(x, return_dict=True)["reconstruction_error"] for _ in range(150)]
    assert errors[-1] < 0.7 * errors[0]
    rbm.fit(x, verbose=0)
    rbm.train_on_batch(x)
    assert weight(rbm, "step") == 152


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kr.RBM(0), "`units` must be an integer of at least 1"),
        (lambda: kr.RBM(4, visible="gauss"), r"`visible` must be one of \['bernoulli'"),
        (lambda: kr.RBM(4, sampler=PersistentCD), "an instance, not a class"),
        (lambda: kr.RBM(4, sampler=3), "an instance from keras_rbm.samplers"),
        (lambda: kr.RBM(4, seed=-1), "`seed` must be an integer from 0"),
        (lambda: kr.RBM(4, dtype="float16"), "float32 or float64"),
        (lambda: kr.RBM(4).fit(np.eye(2)), r"Call `compile\(\)` before `fit`"),
        (lambda: kr.RBM(4).compile(loss="mse"), r"does not take \['loss'\]"),
        (lambda: kr.RBM(4).compile("adam", "mse"), r"does not take \['loss'\]"),
        (lambda: kr.RBM(4).compile(learning_rate=0.1), "belongs to the optimiser"),
        (lambda: kr.RBM(4).save("rbm.h5"), r"Save to `\.keras`"),
        (lambda: rbm_of(Oracle.random((2, 2))).sample(np.eye(2)), "pass `start=x`"),
        (lambda: kr.callbacks.LogLikelihood(np.eye(2), steps=0), "`steps` must be an integer"),
        (lambda: kr.RBM(4).sample(), "no weights yet"),
        (lambda: kr.RBM(4).predict(np.eye(2)), "no weights yet"),
        (lambda: compiled().fit(np.eye(2), batch_size=0), "`batch_size` must be an integer"),
        (lambda: compiled().fit(np.eye(2), validation_split=0.9), "leaves no rows"),
        (lambda: kr.RBM.from_parameters(np.ones((3, 2)), [0, 0], [0] * 3), r"received \(3, 2\)"),
        (lambda: kr.RBM.from_parameters([[np.nan]], [0], [0]), "must be finite"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_stopping_on_the_loss_is_warned_of():
    with pytest.warns(UserWarning, match="does not measure"):
        trained(patterns(10), epochs=0, callbacks=[keras.callbacks.EarlyStopping("loss")])
