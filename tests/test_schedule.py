"""The default optimiser's decay, the order of the data, and callbacks."""

import csv

import keras
import numpy as np
import pytest

import keras_rbm as kr
from keras_rbm.data import adapter_for
from keras_rbm.data.schema import Schema
from keras_rbm.optimizers import DecayingRMSprop
from tests.oracle import Oracle
from tests.support import array, assert_same, compiled, patterns, tensor, trained, whole_state

pytestmark = pytest.mark.core


def decays(rbm, x, **options):
    """The factor on the learning rate at the start of each epoch."""
    seen = []
    note = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: seen.append(float(array(rbm.optimizer._decay())))
    )
    rbm.fit(x, verbose=0, callbacks=[note], **options)
    return seen


def test_the_default_optimiser_is_adam_without_momentum():
    gradients = np.random.default_rng(0).normal(size=(5, 3))
    variable, optimizer = keras.Variable(np.zeros(3, "float32")), DecayingRMSprop()
    optimizer.build([variable])
    optimizer.plan(5, 0, 1)
    expected = square = 0
    for t, gradient in enumerate(gradients):
        optimizer.apply([tensor(gradient)], [variable])
        square = 0.999 * square + 0.001 * gradient**2
        rate = 0.01 * ((1 - t / 5) ** 2 + 0.001)
        expected -= rate * gradient / np.sqrt((square + 1e-6) / (1 - 0.999 ** (t + 1)))
    np.testing.assert_allclose(array(variable), expected, rtol=1e-3)


def test_the_decay_spans_each_fit_and_a_further_fit_restarts_lower():
    x, rbm = patterns(300), compiled()
    shape = (1 - np.arange(4) / 4) ** 2
    assert decays(rbm, x, epochs=4) == pytest.approx(shape + 0.001)
    assert decays(rbm, x, epochs=4) == pytest.approx(np.sqrt(0.5) * shape + 0.001)


@pytest.mark.parametrize("wrap", [lambda inner: inner, keras.optimizers.LossScaleOptimizer])
def test_the_decay_counts_updates_when_gradients_are_accumulated(wrap):
    inner, seen = DecayingRMSprop(gradient_accumulation_steps=5), []
    note = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: seen.append(float(array(inner._decay())))
    )
    compiled(optimizer=wrap(inner)).fit(patterns(1000), epochs=4, callbacks=[note], verbose=0)
    assert seen == pytest.approx((1 - np.arange(4) / 4) ** 2 + 0.001)


def test_a_stream_of_unknown_length_is_measured_and_then_decays(tf):
    x = patterns(300)
    stream = tf.data.Dataset.from_tensor_slices(x).batch(100).filter(lambda _: True)
    rbm = compiled()
    rbm.layer.adapt(x)  # So that `fit` does not read the stream ahead.
    assert decays(rbm, stream, epochs=4) == pytest.approx([1, 0.5635, 0.251, 0.0635])


def epochs_of(rows, batch_size, steps=None):
    schema = Schema(kr.units.Gaussian(), "float32", None)
    return adapter_for(np.arange(rows)[:, None], schema).for_training(batch_size, steps)


def epoch_rows(epochs, step, seed=(7,)):
    batches = epochs.batches(step, seed and list(seed))
    return np.concatenate([x[weights > 0] for x, _, weights in batches]).ravel().tolist()


def test_each_epoch_is_a_new_permutation_fixed_by_seed_and_step():
    epochs = epochs_of(11, 4)
    first, second, unaligned = (epoch_rows(epochs, step) for step in (0, 3, 7))
    assert sorted(first) == sorted(second) == sorted(unaligned) == list(range(11))
    assert first != second
    assert first == epoch_rows(epochs, 0) != epoch_rows(epochs, 0, seed=(8,))
    assert epoch_rows(epochs, 3, seed=None) == list(range(11))


def test_short_epochs_carry_on_through_the_data():
    epochs = epochs_of(12, 2, steps=2)
    assert sorted(row for step in (0, 2, 4) for row in epoch_rows(epochs, step)) == list(range(12))


def test_fit_shuffles_anew_in_each_epoch():
    x, errors = patterns(8), []
    rbm = kr.RBM.from_parameters(np.zeros((12, 2)), np.linspace(-2, 2, 12), [0, 0], seed=0)
    rbm.compile(keras.optimizers.SGD(0.0))
    note = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: errors.append(logs["reconstruction_error"])
    )
    rbm.fit(x, batch_size=1, epochs=2, verbose=0, callbacks=[note])
    first, second = np.reshape(errors, (2, 8))  # A batch callback sees every batch.
    assert first[-1] == pytest.approx(second[-1])
    assert not np.allclose(first, second)


def test_the_seed_fixes_training_and_so_does_the_global_seed():
    x = patterns(150)
    assert_same(whole_state(trained(x)), whole_state(trained(x)))
    kernels = []
    for seed in (1, 1, 2):
        keras.utils.set_random_seed(seed)
        rbm = kr.RBM(3)
        rbm.build((None, 4))
        kernels.append(rbm.get_weights())
    assert_same(*kernels[:2])
    assert not np.array_equal(kernels[0][1], kernels[2][1])


def test_the_likelihood_callback_logs_the_true_value_for_other_callbacks(tmp_path):
    x, held_out = patterns(300, 8), patterns(50, 8, seed=1)
    rbm = compiled()
    callbacks = [
        kr.callbacks.LogLikelihood(held_out, every=3),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    rbm.fit(x, epochs=5, verbose=0, callbacks=callbacks)
    logged = [
        row["val_log_likelihood"]
        for row in csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    ]
    assert [value != "nan" for value in logged] == [True, False, True, False, True]
    assert float(logged[-1]) == pytest.approx(Oracle.of(rbm).log_probability(held_out).mean(), 1e-5)


def test_the_likelihood_callback_refuses_grey_data_before_training():
    rbm = compiled()
    with pytest.raises(ValueError, match="Binarise"):
        rbm.fit(patterns(10), callbacks=[kr.callbacks.LogLikelihood(patterns(10) / 2)])
    assert array(rbm.optimizer.iterations) == 0


def test_early_stopping_can_follow_the_pseudo_likelihood():
    stop = keras.callbacks.EarlyStopping("val_pseudo_likelihood", mode="max", patience=3)
    rbm = trained(patterns(1000), epochs=8, validation_split=0.2, callbacks=[stop])
    scores = rbm.history.history["val_pseudo_likelihood"]
    assert stop.best == max(scores) > scores[0]


def test_a_callback_can_set_the_default_learning_rate():
    frozen = keras.callbacks.LearningRateScheduler(lambda epoch: 0.0)
    rbm, untrained = trained(patterns(100), callbacks=[frozen]), trained(patterns(100), epochs=0)
    np.testing.assert_array_equal(*(m.get_parameters()["kernel"] for m in (rbm, untrained)))


def test_the_progress_bar_counts_the_real_batches(capsys):
    rbm = compiled()
    rbm.fit(patterns(50), batch_size=10)
    rbm.evaluate(patterns(70), batch_size=10)
    out = capsys.readouterr().out
    assert "5/5" in out
    assert "7/7" in out
    assert "32/" not in out
