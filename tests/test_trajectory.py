"""Trajectory tempering against enumeration."""

import keras
import numpy as np
import pytest

import keras_rbm as kr
from tests.oracle import Oracle, frequencies, total_variation
from tests.support import array, compiled, rbm_of


@pytest.mark.optimised
def test_it_learns_and_samples_two_distant_clusters_and_follows_log_z():
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1)) < 0.25) ^ (rng.random((2000, 12)) < 0.01)
    rbm, exact = compiled(3, sampler=kr.samplers.TrajectoryTempering(5)), []
    watch = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: exact.append(Oracle.of(rbm)))
    logs = rbm.fit(x, batch_size=50, epochs=100, verbose=0, callbacks=[watch]).history
    oracle, log_z = exact[-1], np.array([each.log_z for each in exact])

    # An epoch logs its mean, which lies about midway between the ends.
    errors = abs(logs["log_partition"][30:] - (log_z[29:-1] + log_z[30:]) / 2)
    assert errors.mean() < 0.08
    assert errors.max() < 0.4
    found = rbm.log_partition("trajectory", steps=400)
    assert abs(found.value - oracle.log_z) < 4 * found.stderr < 0.1
    assert logs["round_trip_rate"][-1] > 0.01
    assert oracle.visible[-1] == pytest.approx(0.25 * 0.99**12, abs=0.06)
    assert total_variation(frequencies(rbm.sample(2000, steps=150)), oracle.visible) < 0.06
    assert rbm.sample(start=np.zeros((200, 12)), steps=200).mean() < 0.05  # Gibbs stays behind.

    weights = {weight.name: array(weight) for weight in rbm.layer.weights}
    norms = np.linalg.norm(weights["snapshot_1_kernel"], axis=(1, 2))
    assert (np.diff(norms) > 0).all()
    assert weights["distances"].max() < 4 * weights["distances"][:-1].min()


@pytest.mark.optimised
def test_given_parameters_get_a_ladder_of_temperatures():
    oracle = Oracle.two_modes(strength=3.0)
    rbm = rbm_of(oracle, sampler="trajectory")
    rbm.layer.adapt(oracle.draw(100))
    assert total_variation(frequencies(rbm.sample(2000, steps=800)), oracle.visible) < 0.04


@pytest.mark.parametrize("sampler", ["pcd", "trajectory"])
def test_the_estimate_needs_snapshots(sampler):
    with pytest.raises(ValueError, match='sampler="trajectory"'):
        rbm_of(Oracle.two_modes(), sampler=sampler).log_partition("trajectory")


def test_a_ladder_with_too_few_snapshots_warns():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.random((1000, 8)) < 0.5, 25, axis=1)
    rbm = compiled(16, sampler=kr.samplers.TrajectoryTempering(2, chains=10))
    rbm.fit(x, epochs=50, verbose=0)
    with pytest.warns(UserWarning, match="more `snapshots`") as caught:
        rbm.sample(steps=2)
    assert caught[0].filename == __file__
