"""What layers of any depth share: their output, the objective, and the phases of a step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from keras import ops

from keras_rbm import arguments, backend, gaps, mean_field, network, replicas, weighting
from keras_rbm.backend import Tensor
from keras_rbm.layers import sparsity
from keras_rbm.layers.owner import MachineOwner
from keras_rbm.machine import EVEN, Machine, only
from keras_rbm.mean_field import MeanField, Posterior
from keras_rbm.samplers.base import Positive, Transition


class Phases(NamedTuple):
    """What a training step contrasts."""

    x: Tensor  # With any gaps drawn.
    weights: Tensor | None
    posterior: Posterior
    transition: Transition
    deviations: Sequence[Tensor]  # Of the kernels: XLA would not merge two equal draws.


class BoltzmannLayer(MachineOwner):
    """Outputs its top layer's features, and defines what a training step computes."""

    def __init__(
        self,
        counts: Sequence[int],
        inference: MeanField,
        generative_weight: float,
        options: dict[str, Any],
    ) -> None:
        super().__init__(counts, inference, options)
        self._generative_weight = arguments.number("generative_weight", generative_weight)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = self._visible.encode(self._flatten(inputs))
        if training and self.trainable:
            features = self._learn_within_a_model(x)
        else:
            features = network.compiled_features((self._stage(),), x)
        if training:  # The output ignores some weights, and Keras warns of a missing gradient.
            features += 0 * sum(ops.sum(w.value) for w in self.trainable_weights if w.ndim == 1)
        return ops.cast(features, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        own = {"generative_weight": self._generative_weight}
        return {**super().get_config(), **self._model_config(), **own}

    def _deviations(self) -> Sequence[Tensor]:
        return self._store.deviations(self._step_key("kernels"))

    def _machine_for(self, x: Tensor, deviations: Sequence[Tensor] | None = None) -> Machine:
        """This step's machine: one draw of the kernels, and a dropout mask for each row of `x`."""
        machine = self._machine(self._deviations() if deviations is None else deviations)
        if self.compute_dtype in ("float16", "bfloat16") and self.dtype == "float32":
            half = ops.zeros((), self.compute_dtype)
            machine = machine._replace(
                couplings=tuple(c._replace(half=half) for c in machine.couplings)
            )
        return machine.for_rows(ops.shape(x)[0], self._step_key("masks"))

    def _contrast(self, x: Tensor, weights: Tensor | None = None) -> Phases:
        """The positive and negative phases for a batch. It changes no weight."""
        deviations = self._deviations()
        machine = backend.map_tree(ops.stop_gradient, self._machine_for(x, deviations))
        missing = None
        if self._settings.allow_missing:
            missing = ops.mean(ops.cast(ops.isnan(x), x.dtype), axis=1)
        x = self._completed(machine, x, self._step_key("gaps"))
        posterior = self._inference.infer(machine, x, early_exit=True)
        positive = Positive((x, *posterior.means), weights, missing)
        memory = {
            name: replicas.divided(value, -2) if name.startswith("chains") else value
            for name, value in self._recall().items()
        }
        transition = self.sampler.step(machine, memory, positive, self._step_key("chains"))
        return Phases(x, weights, posterior, transition, deviations)

    def _completed(self, machine: Machine, x: Tensor, key: Tensor) -> Tensor:
        """The rows with their gaps drawn, which in the mean sums the gaps out of a gradient."""
        if not (steps := self._inference.gap_steps):
            return x
        chains = self.sampler.model_chains(self._recall(), len(machine.layers))
        return gaps.draw(machine, x, chains, steps, key)

    def _objective(self, phases: Phases) -> Tensor:
        """⟨F(data)⟩ − ⟨F(negative)⟩, whose gradient estimates that of −log-likelihood."""
        machine = self._machine_for(phases.x, phases.deviations)
        data = mean_field.free_energy(machine, phases.x, phases.posterior)
        return self._difference(
            phases, data, machine.energy(only(EVEN, phases.transition.negative))
        )

    def _difference(self, phases: Phases, data: Tensor, negative: Tensor) -> Tensor:
        # A chain that starts from a row has that row's weight.
        weights = None if self.sampler.persistent else phases.weights
        return weighting.mean(data, phases.weights) - weighting.mean(negative, weights)

    def _sparsity(self, phases: Phases) -> Tensor:
        if (target := self._settings.sparsity_target) is None:
            return 0.0
        machine = self._machine_for(phases.x, phases.deviations)
        penalty = sparsity.penalty(machine, phases.x, phases.posterior, phases.weights, target)
        return self._settings.sparsity_weight * penalty

    def _divergence(self) -> Tensor:
        """The KL divergence of the kernels from their prior, for each row of the training set."""
        if not (prior := self._settings.prior):
            return 0.0
        total = sum(map(prior.divergence, self._store.distributions()))
        return total / ops.maximum(self._rows, 1)

    def _commit(self, phases: Phases) -> None:
        """Keeps the chains of a step, and follows its batch with the running means."""
        signals = (self._store.machine().layers[0].signal(phases.x), *phases.posterior.means)
        self._store.offsets.follow(signals, self._store.couplings(), phases.weights)
        for weight in self._memory:
            value = phases.transition.memory[weight.name]
            if replicas.index() is not None:  # Its share of the batch may be padding alone.
                value = ops.where(weighting.total(phases.x, phases.weights) > 0, value, weight)
            weight.assign(value)
        self._step.assign_add(1)

    def _learn_within_a_model(self, x: Tensor) -> Tensor:
        """Adds this layer's losses, and returns the features under this step's noise."""
        features = network.features((network.Stage(self._machine_for(x), self._inference),), x)
        if self._settings.prior:
            self._rows_for_prior(self._counted_rows)
            self.add_loss(self._divergence())
        if self._generative_weight:
            phases = self._contrast(ops.stop_gradient(x))
            self.add_loss(
                self._generative_weight * (self._objective(phases) + self._sparsity(phases))
            )
            self._commit(phases)
        else:
            self._step.assign_add(1)
        self._started.assign(1)
        return features
