"""What a training step computes in one layer, alone or inside another model."""

from collections.abc import Sequence

from keras import ops

from keras_rbm import backend
from keras_rbm.backend import Logs, Tensor, replicas
from keras_rbm.core import labels, missing, network, objective, weighting
from keras_rbm.core.machine import Machine
from keras_rbm.core.objective import Phases
from keras_rbm.layers.store import Store
from keras_rbm.samplers.base import Positive, SamplerState


def loss(
    store: Store,
    x: Tensor,
    y: Tensor | None,
    weights: Tensor,
    training: bool,
    xla: bool = False,
    with_dependence: bool = False,
) -> tuple[Tensor, Logs]:
    """The layer's whole objective on visible states and any labels, and the sampler's logs.

    In training the chains and the running means move on. All else joins no replicas, so `xla` can
    compile it under a strategy. `with_dependence` adds that term to a DBM's objective.
    """

    def evaluate(
        x: Tensor, y: Tensor | None, weights: Tensor
    ) -> tuple[Tensor, Phases, SamplerState, Logs]:
        machine, draws = noisy_machine(store, x)
        phases, state, logs = _phases(store, machine, x, y, weights, training)
        generative, discriminative = store.objective
        value = _objective(store, machine, phases)
        # The prior counts as much against one term as against the other.
        value += (generative + discriminative) * _divergence(store, draws)
        if discriminative:
            whole = ops.stop_gradient(network.Stage(machine, store.inference).completed(x))
            value += discriminative * labels.cross_entropy(machine, whole, y, weights)
        if with_dependence:
            value -= objective.dependence(machine, phases, store.step_key("dependence"))
        return value, phases, state, logs

    value, phases, state, logs = (backend.jit(evaluate) if xla else evaluate)(x, y, weights)
    if training:
        _commit(store, phases, state)
    return value, logs


def within_a_model(
    store: Store, x: Tensor, generative_weight: float
) -> tuple[Tensor, list[Tensor]]:
    """The features under this step's noise, and the losses to add. It counts as a step."""
    machine, draws = noisy_machine(store, x)
    output, losses = network.features((network.Stage(machine, store.inference),), x), []
    if store.rows_for_prior(store.counted_rows):
        losses.append(_divergence(store, draws))
    if generative_weight:
        phases, state, _ = _phases(store, machine, x, None, None)
        losses.append(generative_weight * _objective(store, machine, phases))
        _commit(store, phases, state)
    else:
        store.step.assign_add(1)
    store.initialised.assign(1)
    return output, losses


def features(store: Store, rows: Tensor, noisy: bool) -> Tensor:
    """The layer's output, with or without this step's noise. It changes nothing."""
    x = store.encode(rows)
    stage = network.Stage(noisy_machine(store, x)[0], store.inference) if noisy else store.stage()
    return ops.cast(network.features((stage,), x), store.policy.compute_dtype)


def noisy_machine(store: Store, x: Tensor) -> tuple[Machine, list[Tensor]]:
    """This step's machine, with a dropout mask for each row of `x`, and its kernels' draws."""
    draws = store.weights.draws(store.step_key("kernels"))
    machine, half = store.machine(draws), store.policy.compute_dtype
    if half in ("float16", "bfloat16") and store.dtype == "float32":
        rounding = (coupling.in_half_precision(half) for coupling in machine.couplings)
        machine = machine.replace(couplings=tuple(rounding))
    return machine.for_rows(ops.shape(x)[0], store.step_key("masks")), draws


def completed(store: Store, machine: Machine, x: Tensor, key: Tensor) -> Tensor:
    """The rows with their missing values drawn, which in the mean sums them out of a gradient."""
    if not (steps := store.inference.missing_steps):
        return x
    chains = store.settings.sampler.model_chains(store.sampler_state(), len(machine.layers))
    return missing.draw(machine, x, chains, steps, key)


def _phases(
    store: Store,
    machine: Machine,
    x: Tensor,
    y: Tensor | None,
    weights: Tensor | None,
    training: bool = True,
) -> tuple[Phases, SamplerState, Logs]:
    """The positive and negative phases for a batch, and the sampler's next state and logs."""
    sampler, fraction = store.settings.sampler, None
    machine, x = backend.map_tree(ops.stop_gradient, (machine, x))
    if store.inference.missing_steps:
        fraction = ops.mean(ops.cast(ops.isnan(x), x.dtype), axis=1)
    given = labels.clamped(machine, y)
    x = completed(store, given, x, store.step_key("missing"))
    posterior = store.inference.infer(given, x, early_exit=True)
    state = store.sampler_state()
    state |= {n: replicas.divided(state[n], -2) for n in sampler.chain_names(len(machine.layers))}
    positive = Positive((x, *posterior.means), weights, fraction)
    # In evaluation, jumps would make the loss depend on the batch size.
    moving = sampler if training else sampler.without_jumps()
    negative, after, logs = moving.step(machine, state, positive, store.step_key("chains"))
    sampler.check_step(machine, state, negative, after, logs)
    # A chain that starts from a row has that row's weight.
    from_rows = not sampler.persistent and negative[0].shape[0] == x.shape[0]
    if (theirs := sampler.negative_weights()) is not None and len(theirs) == negative[0].shape[0]:
        theirs = ops.cast(theirs, x.dtype)
    else:
        theirs = weights if from_rows else None
    phases = Phases(x, weights, posterior, tuple(negative), theirs, y)
    return backend.map_tree(ops.stop_gradient, (phases, after, logs))


def _objective(store: Store, machine: Machine, phases: Phases) -> Tensor:
    weight = store.objective.generative
    total = weight * objective.contrast(machine, phases) if weight else 0.0
    total += machine.layers[0].kernel_penalty(machine.couplings[0].matrix)
    if store.gains:  # One layer has two tied copies, so its potential counts twice.
        potentials = map(machine.layers[0].row_potential, (phases.x, phases.negative[0]))
        total += (store.gains[0] / store.gains[1] - 1) * phases.difference(*potentials)
    if (target := store.settings.sparsity_target) is not None:
        total += store.settings.sparsity_weight * objective.sparsity(machine, phases, target)
    return total


def _divergence(store: Store, draws: Sequence[Tensor]) -> Tensor:
    """The KL divergence of the kernels from their prior, for each row of the training set."""
    if not (prior := store.settings.prior):
        return 0.0
    return sum(map(prior.divergence, store.weights.posteriors(), draws)) / ops.maximum(
        store.rows, 1
    )


def _commit(store: Store, phases: Phases, state: SamplerState) -> None:
    """Keeps the chains of a step, and follows its batch with the running means."""
    phases, state, machine = backend.map_tree(
        ops.stop_gradient, (phases, state, store.weights.machine())
    )
    signals = (machine.layers[0].signal(phases.x), *phases.posterior.means)
    store.weights.offsets.follow(signals, machine.couplings, phases.weights)
    for weight in store.sampler_weights:
        value = state[weight.name]
        if replicas.index() is not None:  # Its shard of the batch may be padding alone.
            value = ops.where(weighting.total(phases.x, phases.weights) > 0, value, weight)
        weight.assign(value)
    store.step.assign_add(1)
