"""Metropolis moves that take a chain straight to another mode, where Gibbs sweeps cannot.

The proposal draws the odd layers given one of several *anchors*, which are states of the even
layers. Its density is a mixture over the anchors, so the move leaves the machine's law unchanged
whatever they are. It is often accepted if they cover the modes and a mode holds few hidden states.
"""

from typing import NamedTuple

from keras import ops

from keras_rbm import backend, random
from keras_rbm.backend import Tensor
from keras_rbm.core import generation, weighting
from keras_rbm.core.machine import ODD, Machine, State, joined, only

# The part of a proposal in training that does not come from the batch.
_SCOUTS_SHARE = 0.25
# Chains that look for modes, and the sweeps in which they come to rest.
_QUENCHED, _QUENCH_SWEEPS = 100, 25


class Anchors(NamedTuple):
    fields: tuple[Tensor, ...]  # On each odd layer.
    cumulants: Tensor  # Of each anchor's fields, summed.
    weights: Tensor  # They add up to 1, or are all 0.


def anchors(machine: Machine, state: State, weights: Tensor | None = None) -> Anchors:
    """The proposal that these rows make, each in proportion to its weight."""
    return _of_fields(machine, _odd_fields(machine, state), weights)


def of_modes(machine: Machine, found: State) -> Anchors:
    """For states whose numbers mean nothing: half by their probabilities, and half alike.

    One further anchor favours no state, since a chain cannot leave a mode that none reaches.
    """
    likely = ops.softmax(-machine.energy(only(ODD, found)))
    even = machine.based_on(generation.neutral_means(machine)).base[ODD::2]
    fields = joined(_odd_fields(machine, found), tuple(field[None] for field in even))
    # Whole numbers, so that backends which round differently still choose the same anchors.
    return _of_fields(machine, fields, ops.pad(ops.round(likely * likely.shape[0]), [[0, 1]]) + 1)


def for_training(machine: Machine, batch: State, weights: Tensor | None, scouts: State) -> Anchors:
    """Mostly the batch's rows, and partly the `scouts`, which are chains that do not jump.

    The scouts are there to find modes far from all data, which training would deepen for as long
    as no chain went there.
    """
    # The batch's fields are taken apart, so that the compiler reuses those of the positive phase.
    ours = anchors(machine, batch, weights)
    if not scouts[0].shape[0]:
        return ours
    theirs = anchors(machine, scouts)
    shares = ops.concatenate([(1 - _SCOUTS_SHARE) * ours.weights, _SCOUTS_SHARE * theirs.weights])
    cumulants = ops.concatenate([ours.cumulants, theirs.cumulants])
    return Anchors(joined(ours.fields, theirs.fields), cumulants, shares)


def quenched(machine: Machine, key: Tensor) -> State:
    """States in many of the modes, found with no data. Their shares mean nothing."""
    start = generation.random_states(machine, _QUENCHED, random.fold(key, 0))
    return machine.gibbs(start, random.fold(key, 1), _QUENCH_SWEEPS)


class Offers(NamedTuple):
    state: State  # The even layers are None.
    anchors: Tensor  # The number of each one's anchor.
    log_weights: Tensor  # The mean of the weights estimates Z.
    accepted: Tensor

    def applied(self, chains: State, allowed: Tensor = True) -> State:
        """The chains after their jumps. The even layers are stale, and must be drawn next."""
        taken = ops.logical_and(self.accepted, allowed)[:, None]
        pairs = zip(self.state, chains, strict=True)
        return tuple(old if new is None else ops.where(taken, new, old) for new, old in pairs)


def offer(
    machine: Machine, chains: State, anchors: Anchors, key: Tensor, held: Tensor | None = None
) -> Offers:
    """New odd layers for each chain, and Metropolis's verdicts.

    With `held`, the law is that given those visible values, where they are not NaN.
    """
    count, dtype = ops.shape(chains[ODD])[0], anchors.weights.dtype
    places, levels = ops.unstack(random.uniform(random.fold(key, 0), (count, 2), dtype), 2, 1)
    ends = ops.cumsum(anchors.weights)
    chosen = ops.sum(ops.cast(ends < places[:, None] * ends[-1], "int32"), axis=1)
    new, both = list(only(ODD, chains)), list(only(ODD, chains))
    for index, field in zip(range(ODD, len(chains), 2), anchors.fields, strict=True):
        own = ops.take(field, chosen, axis=0)
        new[index] = machine.layers[index].sample(own, random.fold(key, index))
        both[index] = ops.concatenate([chains[index], new[index]])
    log_weights = _log_weights(machine, tuple(both), anchors)
    if held is not None:
        units, field, x = machine.layers[0], machine.field(0, tuple(both)), ops.tile(held, (2, 1))
        each = units.signal(x) * field - units.cumulant(field)
        log_weights += ops.sum(ops.where(ops.isnan(x), 0, each), axis=-1)
    before, after = log_weights[:count], log_weights[count:]
    return Offers(tuple(new), chosen, after, ops.log(levels) < after - before)


def settle(
    machine: Machine, chains: State, among: State, rounds: Tensor, key: Tensor
) -> tuple[State, Tensor]:
    """Jumps and sweeps in turn, with the states `among` as anchors. Also estimates log Z.

    The anchors must be independent of the chains. The estimate is low on average, and far too low
    if a mode holds very many hidden states.
    """
    proposal, dtype = of_modes(machine, among), chains[ODD].dtype

    def turn(index: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
        own = random.fold(key, index)
        offers = offer(machine, carried[0], proposal, random.fold(own, 0))
        total = ops.logsumexp(ops.concatenate([carried[1][None], offers.log_weights]))
        return machine.sweep(offers.applied(carried[0]), random.fold(own, 1)), total

    state, total = backend.repeat(rounds, turn, (chains, ops.full((), -float("inf"), dtype)))
    return state, total - ops.log(ops.cast(rounds * chains[ODD].shape[0], dtype))


@backend.jit
def corrected(
    machine: Machine, draws: State, known: State | None, rounds: Tensor, key: Tensor
) -> State:
    """Annealed draws, after jumps among the modes of quenched chains and of any `known` states."""
    among = quenched(machine, random.fold(key, 0))
    among = among if known is None else joined(among, known)
    return settle(machine, draws, among, rounds, random.fold(key, 1))[0]


def _log_weights(machine: Machine, state: State, anchors: Anchors) -> Tensor:
    """log of Z p / q for the odd layers of each row, where q is the proposal."""
    scores, energy = ops.log(anchors.weights) - anchors.cumulants, machine.energy(state)
    for units, x, field in zip(machine.layers[ODD::2], state[ODD::2], anchors.fields, strict=True):
        scores += ops.matmul(units.signal(x), ops.transpose(field))
        energy -= units.row_potential(x)
    return -energy - ops.logsumexp(scores, axis=1)


def _odd_fields(machine: Machine, state: State) -> tuple[Tensor, ...]:
    return tuple(machine.field(index, state) for index in range(ODD, len(state), 2))


def _of_fields(machine: Machine, fields: tuple[Tensor, ...], weights: Tensor | None) -> Anchors:
    pairs = zip(machine.layers[ODD::2], fields, strict=True)
    cumulants = sum(ops.sum(units.cumulant(field), axis=-1) for units, field in pairs)
    weights = weighting.normalised(ops.ones_like(cumulants) if weights is None else weights)
    return Anchors(fields, cumulants, weights)
