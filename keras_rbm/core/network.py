"""What a model computes, as pure functions of its machines.

A network is a stack of stages, each of which models the features of the one below. An RBM or a DBM
is a single stage. In a DBN only the top stage is undirected, and the others generate downwards.
Visible rows are states, as `encode` gives them.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import backend, random
from keras_rbm.backend import Tensor, padding
from keras_rbm.core import generation, mean_field, missing
from keras_rbm.core.machine import Machine, State
from keras_rbm.core.mean_field import MeanField
from keras_rbm.units.base import log_probability


class Stage(NamedTuple):
    machine: Machine
    inference: MeanField

    def infer(self, x: Tensor) -> mean_field.Posterior:
        return self.inference.infer(self.machine, self.completed(x))

    def completed(self, x: Tensor) -> Tensor:
        """The rows with their mean-field means in place of any missing values."""
        return self.guess(x).means(self.machine) if self.inference.missing_steps else x

    def guess(self, x: Tensor) -> missing.Guess:
        return missing.guess(self.machine, x, self.inference.missing_steps)


Network: TypeAlias = tuple[Stage, ...]


def features(network: Network, x: Tensor) -> Tensor:
    """The output of the top hidden layer."""
    for stage in network:
        x = stage.machine.layers[-1].features(stage.infer(x).fields[-1])
    return x


def sample_features(network: Network, x: Tensor, key: Tensor) -> Tensor:
    """The same pass, with each stage's output drawn."""
    for index, stage in enumerate(network):
        x = _sample_up(stage, x, random.fold(key, index))
    return x


def reconstruct(network: Network, x: Tensor) -> Tensor:
    """The visible means after a pass of means up to the top stage and down again."""
    signal = network[-1].infer(features(network[:-1], x)).means[0]
    for machine, _ in reversed(network):
        signal = machine.layers[0].expected(machine.couplings[0].down(signal))
    return signal


def free_energy(network: Network, x: Tensor) -> Tensor:
    """The free energy of a single stage, or its mean-field bound."""
    (stage,) = network
    machine, entropy = stage.machine, 0.0
    if stage.inference.missing_steps:
        guess = stage.guess(x)
        x = guess.means(machine)
        entropy = -guess.log_probability(machine, x)
    return mean_field.free_energy(machine, x, stage.inference.infer(machine, x)) - entropy


def sampled_free_energy(network: Network, x: Tensor, key: Tensor) -> Tensor:
    """A draw whose mean is an upper bound on −log p(x) − log Z of the top stage."""
    total, bottom = 0.0, network[0]
    if bottom.inference.missing_steps:
        guess = bottom.guess(x)
        x = guess.draw(bottom.machine, random.fold(key, len(network)))
        total = guess.log_probability(bottom.machine, x)
    return total + path_energy(network, upward_path(network, x, key))


def upward_path(network: Network, x: Tensor, key: Tensor) -> State:
    """The visible state of each stage, drawn upwards from `x`."""
    path = [x]
    for index, (machine, _) in enumerate(network[:-1]):
        field = mean_field.bottom_up(machine, path[-1])
        path.append(machine.layers[1].sample(field, random.fold(key, index)))
    return tuple(path)


def path_energy(network: Network, path: State) -> Tensor:
    """log q(path) − log p(path) − log Z of the top stage, where q is the upward pass."""
    total = free_energy(network[-1:], path[-1])
    for (machine, _), (x, above) in zip(network[:-1], itertools.pairwise(path), strict=True):
        total += log_probability(machine.layers[1], above, mean_field.bottom_up(machine, x))
        total -= log_probability(machine.layers[0], x, machine.couplings[0].down(above))
    return total


def sample_down(network: Network, x: Tensor, key: Tensor) -> Tensor:
    """Visible states, drawn downwards from states of the top hidden layer."""
    for index, (machine, _) in enumerate(reversed(network)):
        x = machine.layers[0].sample(machine.couplings[0].down(x), random.fold(key, index))
    return x


def continue_from(network: Network, x: Tensor, steps: Tensor, key: Tensor) -> Tensor:
    """Visible states from Gibbs chains in the top stage that start at the rows of `x`."""
    top = network[-1].machine.for_rows(ops.shape(x)[0], random.fold(key, 0))
    x = sample_features(whole(network[:-1]), network[0].completed(x), random.fold(key, 3))
    x = generation.continue_from(top, x, steps, random.fold(key, 1))
    return sample_down(network[:-1], x, random.fold(key, 2))


def whole(network: Network) -> Network:
    """The network for rows that have no missing values."""
    return tuple(
        Stage(m, dataclasses.replace(inference, missing_steps=0)) for m, inference in network
    )


def encode(network: Network, rows: Tensor) -> Tensor:
    return network[0].machine.layers[0].encoding.encode(rows)


def decode(network: Network, x: Tensor) -> Tensor:
    return network[0].machine.layers[0].encoding.decode(x)


def on_rows(
    function: Callable[[Network, Tensor], Tensor], network: Network, rows: NDArray[Any]
) -> NDArray[Any]:
    """Applies a function of visible states, which treats each alone, to rows of data."""
    return np.asarray(padding.apply(lambda x: function(network, encode(network, x)), rows))


compiled_features = backend.as_whole(features)
compiled_reconstruct = backend.as_whole(reconstruct)
compiled_free_energy = backend.as_whole(free_energy)
compiled_sample_down = backend.as_whole(sample_down)
compiled_continue_from = backend.jit(continue_from)
compiled_sampled_free_energy = backend.jit(sampled_free_energy)


def _sample_up(stage: Stage, x: Tensor, key: Tensor) -> Tensor:
    units = stage.machine.for_rows(ops.shape(x)[0], random.fold(key, 0)).layers[-1]
    return units.sample_features(stage.infer(x).fields[-1], random.fold(key, 1))
