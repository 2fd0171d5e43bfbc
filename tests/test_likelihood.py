import numpy as np
import pytest

import keras_rbm as kr
from keras_rbm import random
from keras_rbm.likelihood import annealing, exact, pseudo
from tests.oracle import Oracle, all_states
from tests.support import array, machine_of, rbm_of, tensor


@pytest.mark.parametrize("sizes", [(6, 4), (3, 7), (1, 1), (2, 3, 2), (3, 2, 2, 3), (1, 5, 2)])
def test_exact_log_partition_equals_the_table(sizes):
    oracle = Oracle.random(sizes)
    assert exact.log_partition(machine_of(oracle)).value == pytest.approx(oracle.log_z, abs=1e-5)


def test_exact_log_partition_adds_up_many_blocks():
    # Unconnected copies of a machine multiply its Z.
    part = Oracle.random((9, 3))
    rbm = kr.RBM.from_parameters(
        np.kron(np.eye(6), part.kernels[0]), *(np.tile(bias, 6) for bias in part.biases)
    )
    assert rbm.log_partition() == kr.Estimate(pytest.approx(6 * part.log_z, abs=1e-4), 0, "exact")


def test_log_likelihood_equals_the_table_row_by_row():
    oracle = Oracle.random((6, 4))
    x = oracle.draw(20)
    estimate = rbm_of(oracle).log_likelihood(x)
    np.testing.assert_allclose(estimate.per_row, oracle.log_probability(x), atol=1e-5)
    assert float(estimate) == pytest.approx(oracle.log_probability(x).mean(), abs=1e-5)
    assert (estimate.method, estimate.stderr, estimate.is_bound) == ("exact", 0, False)


def test_large_models_get_ais_and_are_refused_enumeration():
    rbm = kr.RBM.from_parameters(np.zeros((40, 26)), np.zeros(40), np.zeros(26), seed=0)
    with pytest.raises(ValueError, match=r'limited to 2\^25 states.*has 2\^26.*method="ais"'):
        rbm.log_partition("exact")
    estimate = rbm.log_partition(steps=20)
    assert (estimate.method, estimate.value) == ("ais", pytest.approx(66 * np.log(2), abs=1e-3))


@pytest.mark.parametrize(("sizes", "steps"), [((6, 4), 1), ((6, 4), 3), ((3, 3, 2), 3)])
def test_the_mean_ais_weight_is_exact_however_few_the_temperatures(sizes, steps):
    oracle = Oracle.random(sizes, scale=0.7)
    estimate = annealing.ais(machine_of(oracle), steps, 400_000, random.key(0))
    assert abs(estimate.value - oracle.log_z) < 4 * estimate.stderr < 0.05


def test_the_error_bar_matches_the_scatter_of_repeated_estimates():
    oracle = Oracle.random((6, 4))
    machine = machine_of(oracle)
    estimates = [annealing.ais(machine, 130, 50, random.key(seed)) for seed in range(150)]
    errors = np.array([(e.value - oracle.log_z) / e.stderr for e in estimates])
    assert abs(errors.mean()) < 0.3
    assert 0.8 < errors.std() < 1.25


def test_the_mean_reverse_weight_from_exact_samples_is_exact():
    oracle = Oracle.random((6, 4), scale=0.5)
    estimate = annealing.reverse_ais(machine_of(oracle), 3, 400_000, random.key(0))
    assert estimate.value == pytest.approx(oracle.log_z, abs=0.02)


def test_forward_and_reverse_ais_bracket_the_truth_on_average():
    oracle = Oracle.random((6, 4), scale=2.0)
    machine, keys = machine_of(oracle), [random.key(seed) for seed in range(30)]
    rows = tensor(oracle.draw(5000))
    gaps = []
    for steps in (5, 500):
        low = np.mean([annealing.ais(machine, steps, 2, key).value for key in keys])
        high = annealing.conservative_log_partition(machine, rows, steps, keys[0]).value
        assert low < oracle.log_z + 0.05
        assert high > oracle.log_z
        gaps.append(high - low)
    assert gaps[0] > 0.5
    assert abs(gaps[1]) < 0.15


def test_raise_weights_average_to_the_probability_under_the_annealing_process():
    oracle = Oracle.random((3, 2), scale=2.0, seed=4)
    machine = machine_of(oracle)
    stages = [
        Oracle(
            [beta * oracle.kernels[0]],
            [b + (1 - beta) * array(f) for b, f in zip(oracle.biases, machine.base, strict=True)],
        )
        for beta in annealing.schedule(2)
    ]
    annealed = stages[0].visible @ stages[1].gibbs_matrix() @ stages[2].gibbs_matrix()
    rows = np.repeat(all_states(3), 100_000, axis=0)
    start = (tensor(rows), tensor(np.zeros((len(rows), 2))))
    log_weights = annealing._reverse(
        machine, start, 2, random.key(0), annealing._progress(3, False)
    )
    weights = np.exp(log_weights).reshape(8, -1).mean(1)
    estimate = oracle.visible * np.exp(oracle.log_z - stages[0].log_z) * weights
    np.testing.assert_allclose(estimate, annealed, rtol=0.03)


@pytest.mark.both
@pytest.mark.parametrize("method", ["ais", "reverse_ais", "raise"])
def test_annealed_estimates_through_the_model(method):
    oracle = Oracle.random((6, 4), scale=2.0)
    rbm, x = rbm_of(oracle), oracle.draw(40)
    for_log_z = method.replace("raise", "auto")
    log_z = rbm.log_partition(for_log_z, steps=1000, seed=1)
    likelihood = rbm.log_likelihood(x, method, steps=1000)
    assert log_z.value == pytest.approx(oracle.log_z, abs=0.05)
    assert log_z == rbm.log_partition(for_log_z, steps=1000, seed=1)
    np.testing.assert_allclose(likelihood.per_row, oracle.log_probability(x), atol=0.05)
    assert (likelihood.method, likelihood.is_bound) == (method, method == "raise")
    assert 0 < likelihood.stderr < 0.05


@pytest.mark.optimised
def test_long_estimates_show_progress_and_short_ones_do_not(capsys):
    rbm = rbm_of(Oracle.random((6, 4)))
    rbm.log_partition("ais", steps=200)
    assert capsys.readouterr().out == ""
    rbm.log_partition("ais", steps=2100, runs=10_000)
    assert "2100/2100" in capsys.readouterr().out


def test_pseudo_likelihood_equals_the_table():
    oracle = Oracle.random((6, 4), scale=2.0)
    x = all_states(6)
    expected = oracle.pseudo_likelihood(x)
    np.testing.assert_allclose(rbm_of(oracle).pseudo_likelihood(x), expected, atol=1e-4)


def test_pseudo_likelihood_of_a_blank_model_is_ten_coin_tosses():
    rbm = kr.RBM.from_parameters(np.zeros((10, 3)), np.zeros(10), np.zeros(3))
    np.testing.assert_allclose(rbm.pseudo_likelihood(np.eye(10)), -10 * np.log(2), rtol=1e-6)


@pytest.mark.parametrize("count", [1, 2])
def test_the_sampled_pseudo_likelihood_is_unbiased(count):
    oracle = Oracle.random((5, 3))
    machine, x = machine_of(oracle), all_states(5)
    estimate = kr.backend.jit(lambda key: pseudo.estimate(machine, tensor(x), count, key))
    draws = np.array([array(estimate(random.key(seed))) for seed in range(600)])
    error = draws.mean(0) - oracle.pseudo_likelihood(x)
    assert np.all(abs(error) < 4 * draws.std(0) / np.sqrt(len(draws)))


def test_huge_weights_give_finite_results():
    rng = np.random.default_rng(0)
    rbm = kr.RBM.from_parameters(*(rng.choice([-100, 100], size) for size in ((6, 4), 6, 4)))
    x = all_states(6)
    for means in (rbm.predict(x), rbm.reconstruct(x)):
        assert np.all((means >= 0) & (means <= 1))
    assert np.isfinite(rbm.free_energy(x)).all()
    assert np.isfinite(rbm.pseudo_likelihood(x)).all()
    assert np.exp(rbm.log_likelihood(x).per_row).sum() == pytest.approx(1, abs=1e-3)


def test_grey_values_and_bad_settings_are_refused():
    rbm = rbm_of(Oracle.random((2, 2)))
    for method in (rbm.log_likelihood, rbm.pseudo_likelihood):
        with pytest.raises(ValueError, match=r"received 0\.25\. Binarise"):
            method([[0, 0.25]])
    with pytest.raises(ValueError, match=r"`method` must be one of .*received 'bethe'"):
        rbm.log_partition("bethe")
    with pytest.raises(ValueError, match="`runs` must be an integer of at least 2"):
        rbm.log_partition("ais", runs=1)


def test_an_estimate_prints_with_its_error_and_method():
    assert str(kr.Estimate(-86.341, 0.126, "ais")) == "-86.34 ± 0.13 (ais)"
    assert f"{kr.Estimate(1.26, 0, 'exact'):.1f}" == "1.3 (exact)"
