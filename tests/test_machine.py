import numpy as np
import pytest
from scipy.special import expit, logsumexp

import keras_rbm as kr
from keras_rbm import backend, random
from keras_rbm.core.machine import EVEN, ODD, only
from tests.oracle import Oracle, frequencies, state_numbers, total_variation
from tests.support import array, machine_of, tensor

pytestmark = pytest.mark.core
DEPTHS = [(3, 2), (2, 3, 2), (2, 2, 1, 2)]


def test_bernoulli_formulas_agree_with_a_sum_over_both_states():
    bias, field = np.array([-3.0, 0.0, 0.5]), np.array([[1.0, 0.0, -6.0]])
    units = kr.units.Bernoulli().bind(bias=tensor(bias))
    log_weights = np.array([x * field - array(units.potential(tensor(x))) for x in (0.0, 1.0)])
    cumulant = logsumexp(log_weights, axis=0)
    mean = np.exp(log_weights[1] - cumulant)
    np.testing.assert_allclose(mean, expit(bias + field))
    np.testing.assert_allclose(array(units.cumulant(tensor(field))), cumulant, rtol=1e-5)
    np.testing.assert_allclose(array(units.mean(tensor(field))), mean, rtol=1e-5)
    np.testing.assert_allclose(array(units.field_for(tensor(mean))), field, atol=1e-5)
    draws = array(units.sample(tensor(np.repeat(field, 100_000, 0)), random.key(0)))
    assert np.all(abs(draws.mean(0) - mean) < 4 * np.sqrt(mean * (1 - mean) / len(draws)))


@pytest.mark.parametrize("sizes", DEPTHS)
def test_energy_equals_the_table(sizes):
    oracle = Oracle.random(sizes)
    energy = machine_of(oracle).energy(tuple(map(tensor, oracle.layers)))
    np.testing.assert_allclose(array(energy), oracle.energy, atol=1e-5)


@pytest.mark.parametrize("parity", [EVEN, ODD])
@pytest.mark.parametrize("sizes", DEPTHS)
def test_summing_out_layers_gives_the_marginal(sizes, parity):
    oracle = Oracle.random(sizes)
    kept = state_numbers(np.hstack(oracle.layers[parity::2]))
    marginal = np.bincount(kept, oracle.joint)[kept]
    energy = machine_of(oracle).energy(only(parity, tuple(map(tensor, oracle.layers))))
    np.testing.assert_allclose(-array(energy) - oracle.log_z, np.log(marginal), atol=1e-5)


@pytest.mark.parametrize("sizes", DEPTHS)
def test_gibbs_visits_joint_states_with_their_exact_probabilities(sizes):
    oracle = Oracle.random(sizes)
    run = backend.jit(lambda m, k: m.gibbs(m.draw_base(100_000, k), random.fold(k, 9), 30))
    state = run(machine_of(oracle), random.key(0))
    assert total_variation(frequencies(np.hstack(list(map(array, state)))), oracle.joint) < 0.015


def test_tempering_interpolates_the_energy_row_by_row():
    oracle = Oracle.random((3, 2))
    machine = machine_of(oracle)
    biases = [bias + array(base) for bias, base in zip(oracle.biases, machine.base, strict=True)]
    base = Oracle([np.zeros((3, 2))], biases)
    beta = np.linspace(0, 1, len(oracle.energy))
    energy = machine.tempered(tensor(beta[:, None])).energy(tuple(map(tensor, oracle.layers)))
    expected = (1 - beta) * base.energy + beta * oracle.energy
    np.testing.assert_allclose(array(energy), expected, atol=1e-5)
    assert array(machine.base_log_partition()) == pytest.approx(base.log_z, abs=1e-5)
    draws = np.hstack(list(map(array, machine.draw_base(100_000, random.key(0)))))
    assert total_variation(frequencies(draws), base.joint) < 0.01
