import csv
import tracemalloc

import keras
import numpy as np
import pytest
from scipy.special import expit

import keras_rbm as kr
from tests.oracle import Oracle, all_states, frequencies, total_variation
from tests.support import assert_same, patterns, trained, whole_state

X = patterns(300)
RBMS = [Oracle.random(sizes, 1.5, seed) for seed, sizes in enumerate([(3, 2), (2, 3), (3, 2)])]


def dbn_of(rbms):
    return kr.DBN.from_parameters([rbm.parameters()[0] for rbm in rbms], seed=0)


def new(units=(4, 3), optimizer=None, **options):
    dbn = kr.DBN(units, **{"seed": 0, **options})
    dbn.compile(optimizer)
    return dbn


def exact(rbms):
    """p(v), and the variational bound on its log."""
    law = rbms[-1].visible
    bound = np.log(law)
    for rbm in rbms[-2::-1]:
        down, up = rbm.table / rbm.table.sum(0), rbm.table / rbm.visible[:, None]
        law, bound = down @ law, (up * (np.log(down / up) + bound)).sum(1)
    return law, bound


@pytest.mark.core
@pytest.mark.parametrize("depth", [2, 3])
def test_samples_and_the_bound_agree_with_enumeration(depth):
    dbn, (law, bound) = dbn_of(RBMS[:depth]), exact(RBMS[:depth])
    assert total_variation(frequencies(dbn.sample(20_000, steps=20)), law) < 0.015
    found = dbn.log_likelihood(np.tile(all_states(3), (1000, 1)))
    per_state = found.per_row.reshape(-1, 8).mean(0)
    np.testing.assert_allclose(per_state, bound, atol=0.05)
    assert np.all(per_state < np.log(law))
    assert found.is_bound
    assert 0 < abs(found.value - bound.mean()) < 4 * found.stderr < 0.03


def test_with_a_transposed_second_layer_the_bound_is_the_first_rbms_likelihood():
    first, x = RBMS[0], all_states(3)
    dbn = dbn_of([first, Oracle([first.kernels[0].T], first.biases[::-1])])
    np.testing.assert_allclose(dbn.log_likelihood(x).per_row, first.log_probability(x), atol=1e-5)
    hidden = expit(first.hidden_means(x) @ first.kernels[0].T + first.biases[0])
    np.testing.assert_allclose(dbn.predict(x), hidden, atol=1e-6)


@pytest.mark.core
def test_one_fit_trains_each_layer_in_turn_as_an_rbm(tmp_path):
    dbn, kernels = new(), []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: kernels.append([p["kernel"] for p in dbn.get_parameters()])
    )
    log = keras.callbacks.CSVLogger(tmp_path / "log.csv")
    dbn.fit(X, epochs=61, validation_data=X[:9], callbacks=[watch, log], verbose=0)
    moved = [np.diff(each, axis=0).any(axis=(1, 2)) for each in zip(*kernels, strict=True)]
    np.testing.assert_array_equal(moved, [np.arange(60) < 30, np.arange(60) >= 30])
    with open(tmp_path / "log.csv") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["epoch"]) for row in rows] == list(range(61))
    assert all(0 < float(row["val_reconstruction_error"]) < 0.25 for row in rows)
    np.testing.assert_allclose(
        kernels[-1][0], trained(X, epochs=31).get_parameters()["kernel"], atol=1e-5
    )


def test_an_upper_layer_learns_the_features_below_it():
    dbn = new(propagate="means", sampler="cd")
    dbn.fit(X, epochs_per_layer=[100, 0], verbose=0)
    before, bottom = dbn.log_likelihood(X).value, dbn.stages[0].get_weights()
    dbn.fit(X, epochs_per_layer=[0, 100], verbose=0)
    assert_same(dbn.stages[0].get_weights(), bottom)
    assert dbn.log_likelihood(X).value > before + 0.3


def test_each_layer_has_the_default_sampler_of_its_own_types_and_keeps_it():
    def samplers(model):
        return [type(layer.sampler).__name__ for layer in model.stages]

    dbn = kr.DBN([4, 3, 2], visible="gaussian", hidden=["bernoulli", "gaussian", "bernoulli"])
    expected = ["ParallelTempering", "PersistentCD", "ParallelTempering"]
    assert samplers(dbn) == samplers(kr.DBN.from_config(dbn.get_config())) == expected
    assert samplers(kr.DBN([4, 3], visible="gaussian", sampler="pt")) == ["ParallelTempering"] * 2


def test_a_fit_that_is_interrupted_in_any_layer_resumes_exactly(tmp_path):
    def fit(*callbacks):
        dbn = new()
        dbn.fit(X, epochs=4, verbose=0, callbacks=list(callbacks))
        return dbn

    def interrupt_at(last):
        def interrupt(epoch, logs):
            if epoch == last:
                raise KeyboardInterrupt

        return keras.callbacks.LambdaCallback(on_epoch_end=interrupt)

    for epoch in (2, 3):
        with pytest.raises(KeyboardInterrupt):
            fit(interrupt_at(epoch), keras.callbacks.BackupAndRestore(tmp_path))
    resumed = fit(keras.callbacks.BackupAndRestore(tmp_path))
    assert resumed.history.epoch == [3]
    assert_same(whole_state(resumed), whole_state(fit()))


def test_a_stream_is_passed_up_a_batch_at_a_time():
    class Stream(keras.utils.PyDataset):
        num_batches = 100

        def __getitem__(self, index):
            return (X[:100],)

    dbn, peaks = new([1000, 2], sampler=kr.samplers.PersistentCD(chains=2)), []

    def measure(epoch, logs):
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    # From the end of the first layer's epoch to the start of the second's, which surveys its input.
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: epoch or tracemalloc.start(), on_epoch_begin=measure
    )
    dbn.fit(Stream(), verbose=0, callbacks=[watch])
    assert 0 < peaks[1] < 10_000 * 1000 * 4 / 5
    mean = next(w for w in dbn.stages[1].weights if w.name == "visible_mean")
    np.testing.assert_allclose(mean.numpy(), np.mean(dbn.stages[0](X[:100]), axis=0), atol=0.03)


def test_each_layer_starts_from_the_first_rate_and_monitoring_across_layers_is_warned_of():
    dbn, rates = kr.DBN([4, 3]), []
    dbn.compile(keras.optimizers.SGD(0.5), run_eagerly=True)
    lower = keras.callbacks.ReduceLROnPlateau(
        "reconstruction_error", 0.5, 0, mode="min", min_delta=9
    )
    watch = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: rates.append(float(dbn.optimizer.learning_rate.numpy()))
    )
    with pytest.warns(UserWarning, match="logs from different layers"):
        dbn.fit(X[:10], epochs_per_layer=[3, 1], verbose=0, callbacks=[lower, watch])
    assert rates == [0.5, 0.5, 0.25, 0.5]
