"""Jumps between modes, against enumeration, and the defaults that rest on them."""

import itertools

import keras
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import keras_rbm as kr
from keras_rbm import backend, random
from keras_rbm.core import jumps
from keras_rbm.samplers import ParallelTempering, PersistentCD
from tests.oracle import Oracle, frequencies, total_variation
from tests.support import array, machine_of, rbm_of, tensor
from tests.test_samplers import run

MODES = Oracle.two_modes()
# Rows in both modes, in the wrong proportions.
ROWS = np.repeat([[0.0] * 5, [1.0] * 5], [7, 3], axis=0)


@pytest.mark.parametrize("sizes", [(4, 3), (2, 2, 2, 2)])
def test_jumps_alone_reach_the_exact_law_whatever_the_anchors(sizes):
    oracle = Oracle.random(sizes, scale=0.7)
    machine, rng = machine_of(oracle), np.random.default_rng(0)
    among = tuple(tensor(rng.random((4, size))) for size in sizes)
    anchors = jumps.anchors(machine, among, tensor([5, 0, 1, 2]))
    chains = tuple(tensor(np.zeros((50_000, size))) for size in sizes)
    offer = backend.jit(lambda chains, key: jumps.offer(machine, chains, anchors, key))
    for index in range(40):
        offers = offer(chains, random.key(index))
        chains, log_weights = offers.applied(chains), offers.log_weights
    odd = np.hstack(oracle.layers[1::2])
    exact = np.bincount((odd @ 2 ** np.arange(odd.shape[1])[::-1]).astype(int), oracle.joint)
    assert total_variation(frequencies(np.hstack(chains[1::2])), exact) < 0.01
    assert logsumexp(array(log_weights), b=1 / 50_000) == pytest.approx(oracle.log_z, abs=0.02)


@pytest.mark.parametrize(
    "sampler",
    [PersistentCD(chains=500, jumps=True), ParallelTempering(2, chains=500, jumps=True)],
    ids=repr,
)
def test_samplers_that_jump_weigh_modes_that_gibbs_cannot_cross(sampler):
    rows = [t.negative[0][-450:] for t in run(sampler, MODES, 300, ROWS)[100:]]
    assert total_variation(frequencies(np.concatenate(rows)), MODES.visible) < 0.02


def test_scouts_find_a_mode_that_the_data_lacks():
    oracle = Oracle.two_modes(hidden=4)
    sampler, zeros = PersistentCD(chains=200, jumps=True), np.zeros((10, 5))
    rows = [t.negative[0][20:] for t in run(sampler, oracle, 600, zeros)[300:]]
    assert total_variation(frequencies(np.concatenate(rows)), oracle.visible) < 0.05


def test_scouts_are_left_out_of_the_gradient():
    rbm = rbm_of(MODES, centered=False, sampler=PersistentCD(chains=2000, jumps=True))
    rbm.layer.adapt(np.zeros((10, 5)))  # Scouts start anew in the mode of zeros.
    rbm.compile(keras.optimizers.SGD(0.0))
    history = rbm.fit(ROWS, epochs=2, steps_per_epoch=200, verbose=0).history
    energies = -np.log(MODES.visible) - MODES.log_z
    exact = energies[[0, -1]] @ [0.7, 0.3] - energies @ MODES.visible
    assert history["loss"][-1] == pytest.approx(exact, abs=0.015)


def test_jumps_are_refused_with_a_transform():
    with pytest.raises(ValueError, match="visible_transform"):
        PersistentCD(jumps=True, visible_transform="relu")


def test_a_config_without_jumps_gives_plain_chains():
    config = {"steps": 1, "chains": 100, "visible_transform": None}
    assert not PersistentCD.from_config(config).jumps
    assert kr.RBM(2).layer.sampler.jumps


def test_samples_and_imputed_values_give_modes_their_exact_shares():
    rng = np.random.default_rng(1)
    kernel = 3 * np.sign(rng.normal(size=(60, 4)))
    visible, hidden = -kernel.sum(1) / 2 + 0.3 * rng.normal(size=60), -kernel.sum(0) / 2
    rbm = kr.RBM.from_parameters(kernel, visible, hidden, seed=0)
    states = np.array(list(itertools.product([0, 1], repeat=4)))
    fields = states @ kernel.T + visible
    log_shares = states @ hidden + np.logaddexp(0, fields).sum(axis=1)
    found = frequencies(rbm.predict(rbm.sample(2000)).round())
    assert total_variation(found, softmax(log_shares)) < 0.04

    row = np.r_[1, 0, np.full(58, np.nan)]
    given = softmax(log_shares + fields[:, 0] - np.logaddexp(0, fields[:, :2]).sum(axis=1))
    assert total_variation(given, softmax(log_shares)) > 0.2
    drawn = rbm.sample(clamp=np.tile(row, (2000, 1)))
    assert total_variation(frequencies(rbm.predict(drawn).round()), given) < 0.05
    means = rbm.impute(np.tile(row, (500, 1))).mean(axis=0)
    np.testing.assert_allclose(means[2:], given @ (1 / (1 + np.exp(-fields[:, 2:]))), atol=0.08)


def test_imputation_warns_until_its_runs_pass_between_the_modes():
    """With 60 columns missing, two modes are equally likely."""
    kernel = np.full((60, 4), 3.0)
    rbm = kr.RBM.from_parameters(kernel, -kernel.sum(1) / 2, -kernel.sum(0) / 2, seed=0)
    rows = np.full((50, 60), np.nan)
    with pytest.warns(kr.FitWarning, match="The runs disagree") as caught:
        hasty = rbm.impute(rows, steps=4)
    assert caught[0].filename == __file__
    assert abs(rbm.impute(rows, steps=400) - 0.5).mean() < 0.05 < abs(hasty - 0.5).mean()
    assert rbm.impute(np.c_[np.ones((50, 5)), rows[:, 5:]]).min() > 0.99


def test_imputation_of_one_value_does_not_warn_by_chance():
    kernel = np.random.default_rng(0).normal(size=(4, 6))
    rbm = kr.RBM.from_parameters(kernel / 2, np.zeros(4), np.zeros(6), visible="gaussian")
    found = [rbm.impute([[0, 1, 0, np.nan]], runs=2, seed=seed)[0, 3] for seed in range(100)]
    assert 0 < np.std(found) < 0.3
