import numpy as np
import pytest
from scipy.special import expit

from tests.oracle import Oracle, all_states, frequencies, total_variation
from tests.support import assert_same, rbm_of


def test_features_reconstructions_and_free_energies_equal_the_table():
    oracle, x = Oracle.random((5, 3)), all_states(5)
    rbm, hidden = rbm_of(oracle), oracle.hidden_means(x)
    np.testing.assert_allclose(rbm.predict(x), hidden, atol=1e-6)
    np.testing.assert_allclose(rbm.predict(x, batch_size=5, steps=2), hidden[:10], atol=1e-6)
    visible = expit(hidden @ oracle.kernels[0].T + oracle.biases[0])
    np.testing.assert_allclose(rbm.reconstruct(x), visible, atol=1e-6)
    free_energy = -oracle.log_probability(x) - oracle.log_z
    np.testing.assert_allclose(rbm.free_energy(x), free_energy, atol=1e-5)


@pytest.mark.core
def test_samples_have_the_exact_law():
    oracle = Oracle.random((4, 3), scale=1.5)
    draws = rbm_of(oracle).sample(100_000, steps=60, seed=0)
    assert total_variation(frequencies(draws), oracle.visible) < 0.01


@pytest.mark.parametrize("steps", [1, 2])
def test_chains_from_given_rows_make_exactly_the_given_sweeps(steps):
    oracle = Oracle.random((3, 2), scale=2.0, seed=4)
    start = np.tile(oracle.layers[0][oracle.joint.argmin()], (100_000, 1))
    law = frequencies(start) @ np.linalg.matrix_power(oracle.gibbs_matrix(), steps)
    draws = rbm_of(oracle).sample(start=start, steps=steps, seed=0)
    assert total_variation(frequencies(draws), law) < 0.006


def test_unseeded_draws_differ_and_a_second_model_repeats_them():
    oracle = Oracle.random((6, 3))
    first, second, other = rbm_of(oracle), rbm_of(oracle), rbm_of(oracle, seed=1)
    weights = first.get_weights()
    draws = [first.sample(50, steps=3) for _ in range(2)]
    assert not np.array_equal(*draws)
    assert_same(draws, [second.sample(50, steps=3) for _ in range(2)])
    assert not np.array_equal(draws[0], other.sample(50, steps=3))
    assert_same(first.sample(50, steps=3, seed=5), other.sample(50, steps=3, seed=5))
    assert_same(weights, first.get_weights())


def test_bad_sampling_arguments_are_refused():
    rbm = rbm_of(Oracle.random((2, 2)))
    with pytest.raises(ValueError, match="`count` must be an integer"):
        rbm.sample(0)
    with pytest.raises(ValueError, match="Give one of"):
        rbm.sample(2, start=np.eye(2))


def test_parameters_come_back_as_given_and_as_copies():
    oracle = Oracle.random((4, 3))
    given = [value.astype("float32") for value in (*oracle.kernels, *oracle.biases)]
    rbm = rbm_of(oracle)
    rbm.get_parameters()["kernel"][:] = 0
    assert list(rbm.get_parameters()) == ["kernel", "visible_bias", "hidden_bias"]
    assert_same(rbm.get_parameters().values(), given)
