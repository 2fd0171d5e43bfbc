import collections

import numpy as np
import pytest
from keras import ops

from keras_rbm import backend, random
from keras_rbm.samplers import (
    ContrastiveDivergence,
    FastPersistentCD,
    ParallelTempering,
    PersistentCD,
)
from keras_rbm.samplers.base import Positive
from keras_rbm.samplers.tempering import even_ladder
from tests.oracle import Oracle, frequencies, total_variation
from tests.support import array, machine_of, tensor

Transition = collections.namedtuple("Transition", ["negative", "state", "logs"])


def run(sampler, oracle, steps, data=None, state=None, machine=None):
    """The sampler's transitions on a fixed machine."""
    machine = machine or machine_of(oracle)
    data = tensor(oracle.draw(10) if data is None else data)
    positive = (data, machine.mean(1, (data, None))) if len(oracle.sizes) == 2 else None
    state = backend.map_tree(tensor, {**sampler.initial_state(machine), **(state or {})})
    step = backend.jit(
        lambda state, i: sampler.step(
            machine, state, Positive(positive), random.fold(random.key(0), i)
        )
    )
    transitions = []
    for i in range(steps):
        transition = Transition(*step(state, ops.convert_to_tensor(i)))
        state = transition.state
        transitions.append(backend.map_tree(array, transition))
    return transitions


def visible_law(transitions):
    return frequencies(np.concatenate([t.negative[0] for t in transitions]))


@pytest.mark.core
@pytest.mark.parametrize("steps", [1, 3])
def test_cd_draws_from_the_k_step_transition_of_the_data(steps):
    oracle = Oracle.random((3, 2), scale=2.0, seed=4)
    rarest = np.tile(oracle.layers[0][oracle.joint.argmin()], (100_000, 1))
    laws = [
        frequencies(rarest) @ np.linalg.matrix_power(oracle.gibbs_matrix(), k) for k in range(5)
    ]
    law = visible_law(run(ContrastiveDivergence(steps), oracle, 1, rarest))
    assert total_variation(law, laws[steps]) < 0.006
    assert min(total_variation(law, laws[steps + off]) for off in (-1, 1)) > 0.012


@pytest.mark.core
@pytest.mark.parametrize(
    "sampler",
    [
        PersistentCD(chains=1000),
        PersistentCD(3, chains=1000),
        FastPersistentCD(chains=1000, rate=0.0),
        ParallelTempering(2, chains=1000),
        ParallelTempering(5, steps=2, chains=1000, adaptive=False),
    ],
    ids=repr,
)
def test_persistent_chains_have_the_exact_stationary_law(sampler):
    oracle = Oracle.random((4, 3), scale=1.5)
    transitions = run(sampler, oracle, 250)[50:]
    joint = np.concatenate([np.hstack(t.negative) for t in transitions])
    assert total_variation(frequencies(joint), oracle.joint) < 0.015


@pytest.mark.core
def test_tempering_is_exact_on_a_deep_machine():
    oracle = Oracle.random((2, 3, 2), scale=1.5)
    transitions = run(ParallelTempering(4, chains=1000), oracle, 250)[50:]
    joint = np.concatenate([np.hstack(t.negative) for t in transitions])
    assert total_variation(frequencies(joint), oracle.joint) < 0.015


def test_tempering_weighs_modes_that_gibbs_cannot_cross():
    oracle = Oracle.two_modes()
    even = machine_of(oracle).based_on([tensor(np.full(size, 0.5)) for size in oracle.sizes])
    tempered = run(ParallelTempering(8, chains=500), oracle, 600, machine=even)[300:]
    stuck = run(PersistentCD(chains=500), oracle, 600)[300:]
    assert total_variation(visible_law(tempered), oracle.visible) < 0.02
    assert total_variation(visible_law(stuck), oracle.visible) > 0.4


def exact_swap_rates(oracle, base, ladder):
    delta = oracle.energy - base.energy
    laws = [np.exp(-base.energy - beta * delta) for beta in ladder]
    laws = [law / law.sum() for law in laws]
    gap = delta[None, :] - delta[:, None]
    return np.array(
        [
            laws[i] @ np.exp(np.minimum(b * gap, 0)) @ laws[i + 1]
            for i, b in enumerate(np.diff(ladder))
        ]
    )


def test_the_ladder_adapts_to_equal_swap_rates_and_logs_them():
    oracle = Oracle.random((4, 3), scale=4.0, seed=2)
    machine = machine_of(oracle)
    biases = [bias + array(base) for bias, base in zip(oracle.biases, machine.base, strict=True)]
    base = Oracle([np.zeros((4, 3))], biases)
    transitions = run(ParallelTempering(6, chains=300), oracle, 800)
    ladder = transitions[-1].state["ladder"]
    rates = exact_swap_rates(oracle, base, ladder)
    assert (ladder[0], ladder[-1]) == (0, 1)
    assert np.ptp(exact_swap_rates(oracle, base, np.linspace(0, 1, 6))) > 0.2
    assert np.ptp(rates) < 0.02
    logged = np.mean([t.logs["swap_rate"] for t in transitions[-200:]])
    assert logged == pytest.approx(rates.mean(), abs=0.01)


def test_with_every_swap_accepted_a_ladder_makes_a_round_trip_every_second_step():
    flat = Oracle([np.zeros((2, 2))], [np.zeros(2), np.zeros(2)])
    machine = machine_of(flat).replace(base=(tensor([0, 0]), tensor([0, 0])))
    transitions = run(ParallelTempering(5, chains=3), flat, 60, machine=machine)
    trips = [t.logs["round_trip_rate"] for t in transitions]
    assert not any(trips[:8])  # Up four rungs and down four.
    assert np.mean(trips[20:]) == 0.5
    np.testing.assert_allclose(transitions[-1].state["ladder"], np.linspace(0, 1, 5), atol=1e-4)


def test_even_ladder_equals_linear_interpolation():
    ladder, rejection = np.array([0, 0.1, 0.5, 0.6, 1]), np.array([0.9, 0.1, 0.4, 0.2])
    total = np.concatenate([[0], np.cumsum(rejection)])
    expected = np.interp(np.linspace(0, total[-1], 5), total, ladder)
    moved = array(even_ladder(tensor(ladder), tensor(rejection)))
    np.testing.assert_allclose(moved, expected, atol=2e-3)


def test_fast_chains_sample_the_sum_of_slow_and_fast_weights():
    slow, fast = Oracle.random((3, 2)), Oracle.random((3, 2), seed=1)
    state = {
        "fast_kernel_0": fast.kernels[0],
        "fast_field_0": fast.biases[0],
        "fast_field_1": fast.biases[1],
    }
    both = Oracle(np.add(slow.kernels, fast.kernels), list(map(np.add, slow.biases, fast.biases)))
    frozen = FastPersistentCD(chains=1000, rate=0.0, decay=1.0)
    law = visible_law(run(frozen, slow, 150, state=state)[50:])
    assert total_variation(law, both.visible) < 0.01


@pytest.mark.core
def test_fast_weights_decay_and_climb_the_centered_gradient():
    oracle, data = Oracle.random((3, 2)), Oracle.random((3, 2), seed=1).draw(50)
    positive = oracle.statistics(frequencies(data))
    g_w, g_a, g_b = map(np.subtract, positive, oracle.statistics(oracle.visible))
    _, o, c = positive
    centered = g_w - np.outer(o, g_b) - np.outer(g_a, c)
    sampler = FastPersistentCD(30, chains=200_000, rate=1e-4, decay=0.5)
    state = run(sampler, oracle, 2, data)[-1].state
    steps = {"kernel_0": centered, "field_0": g_a - centered @ c, "field_1": g_b - o @ centered}
    for name, step in steps.items():
        np.testing.assert_allclose(state[f"fast_{name}"] / 1e-4, 1.5 * step, atol=0.006)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ContrastiveDivergence(0), "`steps` must be an integer of at least 1; received 0"),
        (lambda: PersistentCD(chains=2.5), "`chains` must be an integer"),
        (lambda: FastPersistentCD(decay=1.5), "`decay` must be a number from 0 to 1"),
        (lambda: FastPersistentCD(rate=float("nan")), "`rate` must be a number"),
        (lambda: ParallelTempering(1), "`temperatures` must be an integer of at least 2"),
        (lambda: ParallelTempering(adaptive="no"), "`adaptive` must be True or False"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
