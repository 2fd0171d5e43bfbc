"""What users ask of a trained model, whatever its depth."""

import functools
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from keras_rbm import (
    arguments,
    backend,
    cautions,
    distributions,
    files,
    imputation,
    network,
    noise,
    normalisable,
    padding,
)
from keras_rbm.backend import Tensor
from keras_rbm.data.checks import Batch
from keras_rbm.data.moments import Moments
from keras_rbm.export import classifier, portable, request, saved_model
from keras_rbm.likelihood import scores
from keras_rbm.likelihood.estimate import METHODS, Estimate
from keras_rbm.models.steps import Trainer
from keras_rbm.network import Network
from keras_rbm.units import SpikeSlab


class GenerativeModel(Trainer):
    """Uncertain kernels enter these methods by their means, except where one says otherwise."""

    _unseeded_calls = 0

    def reconstruct(self, x: Any, *, probabilities: bool = False) -> NDArray[Any]:
        """The visible means given the hidden means of `x`, shaped like `x`.

        Categorical units give their likeliest code, or with `probabilities` that of each category,
        on a further axis. With `Mixed` units those lie side by side in flat rows.
        """
        self._require_way_down()
        source = self._read(x)
        means = self._map(network.compiled_reconstruct, source.batches())
        return self._as_data(means, source.row_shape, probabilities)

    def impute(
        self,
        x: Any,
        *,
        steps: int = 100,
        runs: int = imputation.RUNS,
        probabilities: bool = False,
        seed: int | None = None,
    ) -> NDArray[Any]:
        """`x` with each NaN replaced by its mean given the observed values of its row.

        Any model can do this, with or without `allow_missing`.

        Args:
            x: Rows, in any form that `fit` takes.
            steps: Gibbs sweeps that hold the observed values. The second half is averaged.
            runs: Independent chains for each row.
            probabilities: As for `reconstruct`; without it, a category is the likeliest code.
            seed: Fixes the draws. Without it, each call gives a new estimate.
        """
        return self._fill(x, steps, arguments.integer("runs", runs), seed, probabilities)

    def sample(
        self,
        count: int | None = None,
        *,
        steps: int = 1000,
        seed: int | None = None,
        start: Any = None,
        clamp: Any = None,
    ) -> NDArray[Any]:
        """Visible states from independent Gibbs chains, shaped like the data.

        The chains start from independent units, anneal to the model over half of the steps, and
        run on the model itself for the rest. A model with a tempering sampler then runs as many
        steps of that. A DBN runs the chains in its top RBM, and draws downwards from there.

        Args:
            count: Number of chains, by default 1.
            steps: Gibbs sweeps.
            seed: Fixes the draws. Without it, each call gives new ones.
            start: Rows to run plain Gibbs chains from, one each, instead of `count`.
            clamp: Rows whose NaN are drawn while their other values are held, instead of `count`.
        """
        self._require_chains()
        stages, steps = self._network(), arguments.integer("steps", steps)
        if isinstance(count, Sized):
            raise ValueError("`count` is a number. To run chains from rows, pass `start=x`.")
        if sum(given is not None for given in (count, start, clamp)) > 1:
            raise ValueError("Give one of `count`, `start` and `clamp`: each row is one chain.")
        if clamp is not None:
            return self._fill(clamp, steps, None, seed, probabilities=False)
        if start is None:
            count = arguments.integer("count", 1 if count is None else count)
            key = self._call_key(seed)
            top = self._stack()[-1]._generate(padding.size(count), steps, noise.fold(key, 0))
            draws = backend.to_numpy(
                network.compiled_sample_down(stages[:-1], top, noise.fold(key, 1))
            )
            return self._as_data(draws[:count], self._bottom()._row_shape)
        source, sweeps, key = self._read(start), ops.convert_to_tensor(steps), self._call_key(seed)
        draws = self._map(
            lambda stages, x: network.compiled_continue_from(stages, x, sweeps, key),
            [source.whole().x],
        )
        return self._as_data(draws, source.row_shape)

    def log_partition(
        self,
        method: str = "auto",
        *,
        steps: int = 10_000,
        runs: int = 100,
        seed: int | None = None,
        verbose: int | str = "auto",
    ) -> Estimate:
        """log Z, in nats. For a DBN it is that of the top RBM.

        Args:
            method: "exact" enumerates the smaller discrete side, and is refused past 25 units.
                "ais" is annealed importance sampling, which is low on average. "reverse_ais"
                anneals AIS's samples back, and tends to be high. "trajectory" runs the ladder of
                that sampler, with its own number of chains. "auto" is exact up to 20 units, else
                AIS.
            steps: Temperatures of the annealing.
            runs: Independent annealing runs.
            seed: Fixes the draws. Without it, each call gives a new estimate.
            verbose: Whether to show progress. "auto" does if the estimate is a long one.
        """
        arguments.choice("method", method, tuple(name for name in METHODS if name != "raise"))
        request = self._request(method, steps, runs, seed, verbose)
        return scores.log_partition(self._network()[-1].machine, request)

    def log_likelihood(
        self,
        x: Any,
        method: str = "auto",
        *,
        steps: int = 10_000,
        runs: int = 100,
        seed: int | None = None,
        verbose: int | str = "auto",
    ) -> Estimate:
        """The mean of log p(v) over the rows, in nats, with each row's value in `per_row`.

        A DBN, a DBM or a row with gaps gives a variational lower bound. The arguments are those of
        `log_partition`; AIS is optimistic on average. An RBM also has the conservative method
        "raise", whose chains anneal back from `runs` rows of `x`, chosen at random.
        """
        arguments.choice("method", method, METHODS)
        request = self._request(method, steps, runs, seed, verbose)
        return scores.log_likelihood(self._network(), self._read(x).states(), request)

    def predict_spread(
        self, x: Any, draws: int = 100, *, seed: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and the standard deviation of `predict(x)` over draws of uncertain kernels."""
        self._distributions()
        draws, key = arguments.integer("draws", draws, least=2), self._call_key(seed)

        def outputs(rows: NDArray[Any]) -> Iterator[Batch]:
            for draw in range(draws):
                stages = self._network(noise.fold(key, draw))
                yield Batch(network.on_rows(network.compiled_features, stages, rows).reshape(1, -1))

        found = [Moments.of(outputs(batch)) for batch in self._read(x).batches()]
        mean, spread = np.hstack(found).astype(self.dtype).reshape(2, -1, self._output_size())
        return mean, spread

    def slab_distribution(self, x: Any) -> distributions.Normal:
        """p(slabs | x, spikes on) in the lowest spike-and-slab layer: a TFP `Normal`.

        Its batch shape is (rows, units × pool). Where a spike is off, its slabs have no effect.
        """
        stages = self._network()
        rows = network.encode(stages, ops.convert_to_tensor(self._read(x).whole().x))
        for index, layer in enumerate(self._stack()):
            fields = stages[index].infer(network.features(stages[:index], rows)).fields
            for units, field in zip(layer._store.machine().layers[1:], fields, strict=True):
                if isinstance(units, SpikeSlab):
                    return units.slab(field)
        raise ValueError('The model has no slabs. Make one with hidden="spike_slab".')

    def to_classifier(self, classes: int, *, dropout: float = 0.0) -> keras.Model:
        """An uncompiled model of stock Keras layers and operations, with a copy of the weights.

        Its layer "features" gives what `predict` gives, and feeds a new softmax over `classes`.

        Args:
            classes: Number of classes.
            dropout: The share of each hidden layer that is dropped while the classifier trains.
        """
        stages, bottom = self._network(), self._bottom()
        return classifier.to_classifier(
            stages,
            bottom._row_shape,
            arguments.integer("classes", classes, least=2),
            arguments.share("dropout", dropout),
            bottom.dtype,
            seed=int(backend.to_numpy(bottom._key("classifier"))[0]) % 2**30,
        )

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        *,
        endpoints: str | Sequence[str] | None = None,
    ) -> None:
        """Writes the model in a form that runs without keras_rbm.

        Args:
            filepath: The folder of a SavedModel, or the file of another format.
            format: "tf_saved_model", or for the features alone "onnx" or "litert".
            verbose: Whether to print the path and its endpoints. None is yes.
            input_signature: A spec for the rows, alone or in a list. The default is float rows
                shaped like the training data, in batches of any size.
            endpoints: Any of "serve", which is `predict`, "reconstruct", "free_energy", "impute"
                and "sample". The first is the default signature. None is all that the model and
                the format have.
        """
        stages, bottom = self._network(), self._bottom()
        arguments.choice("format", format, ("tf_saved_model", *portable.FORMATS))
        rows = request.rows(input_signature, bottom._row_shape, bottom.dtype)
        if format in portable.FORMATS:
            names = request.endpoints(endpoints or "serve", tuple(saved_model.RESULTS))
            portable.check(format, names, bottom.dtype, filepath)
            write = functools.partial(portable.write, stages, format)
        else:
            names = request.endpoints(endpoints, self._endpoints())
            if os.fspath(filepath).endswith((".onnx", ".tflite")):
                cautions.warn(f'{filepath} will be a SavedModel. Pass format="onnx" or "litert".')
            write = functools.partial(saved_model.write, stages, names)
        with files.staged(filepath) as path:
            write(rows, bottom.dtype, path)
        if verbose is None or verbose:
            print(f"Exported {', '.join(names)} to {os.fspath(filepath)}")

    def _endpoints(self) -> tuple[str, ...]:
        energy = ("free_energy",) if len(self._stack()) == 1 else ()
        downward = ("reconstruct", "impute", "sample") if self._has_way_down() else ()
        return "serve", *energy, *downward

    def _network(self, key: Tensor | None = None) -> Network:
        """The stages. Uncertain kernels are drawn with `key`, or are their means."""
        return tuple(
            layer._stage(None if key is None else noise.fold(key, index))
            for index, layer in enumerate(self._stack())
        )

    def _distributions(self) -> list[distributions.Normal]:
        self._bottom()._require_built()
        if not (found := [d for layer in self._stack() for d in layer._store.distributions()]):
            raise ValueError("The weights are certain. Make a model with weight_uncertainty=True.")
        return found

    def _output_size(self) -> int:
        return self._stack()[-1].compute_output_shape((None,))[1]

    def _map(
        self, function: Callable[[Network, Tensor], Tensor], batches: Iterable[NDArray[Any]]
    ) -> NDArray[Any]:
        stages = self._network()
        return np.concatenate([network.on_rows(function, stages, batch) for batch in batches])

    def _as_data(
        self, states: NDArray[Any], row_shape: Sequence[int], probabilities: bool = False
    ) -> NDArray[Any]:
        """Visible states, or their means, as users hold them."""
        units = self._bottom()._visible
        if not arguments.flag("probabilities", probabilities):
            rows = padding.apply(units.decode, states).reshape(-1, *row_shape)
            return rows.astype(units.data_dtype(rows.dtype), copy=False)
        shape = (*row_shape, units.pool) if units.pool > 1 else tuple(row_shape)
        return states.reshape(-1, *shape) if math.prod(shape) == states.shape[1] else states

    def _fill(
        self, x: Any, steps: int, runs: int | None, seed: int | None, probabilities: bool
    ) -> NDArray[Any]:
        """The rows with their gaps filled by the mean of `runs` chains, or else by one draw."""
        self._require_chains()
        # Read in full precision, so that the observed values come back as they were.
        stages, source = self._network(), self._read(x, gaps=True, dtype="float64")
        steps, key = arguments.integer("steps", steps), self._call_key(seed)
        firsts, count = itertools.count(step=runs or 1), ops.convert_to_tensor

        def fill(stages: Network, states: Tensor) -> Tensor:
            common = stages, states, count(steps), key, count(next(firsts))
            if runs:
                return imputation.compiled_means(*common, count(runs))
            return imputation.compiled_draw(*common)

        filled = []
        for batch in source.batches():
            states = network.on_rows(fill, stages, batch.astype(self._bottom().dtype))
            rows = self._as_data(states, source.row_shape, probabilities)
            filled.append(_with_observed(rows, batch, source.given_dtype))
        return np.concatenate(filled)

    def _require_chains(self) -> None:
        self._require_way_down()
        normalisable.require(self._network()[-1].machine)

    def _call_key(self, seed: int | None) -> Tensor:
        """The key for a user's call. Unseeded calls count apart from training."""
        if seed is not None:
            return noise.key(arguments.seed(seed))
        self._unseeded_calls += 1
        return noise.fold(self._bottom()._key("user"), self._unseeded_calls)

    def _request(
        self, method: str, steps: int, runs: int, seed: int | None, verbose: int | str
    ) -> scores.Request:
        steps, runs = arguments.integer("steps", steps), arguments.integer("runs", runs, least=2)
        self._require_likelihood()
        top, key = self._stack()[-1], self._call_key(seed)
        return scores.Request(
            method, steps, runs, key, verbose, top._has_seen_data(), top._recall()
        )

    def _require_likelihood(self) -> None:
        self._bottom()._require_built()
        self._require_way_down()
        if any(layer._settings.dropout for layer in self._stack()):
            raise ValueError(
                "A dropout model is a mixture over masks, each with its own Z, so it has no "
                "likelihood to report. Compare it by reconstruction or by a classifier's accuracy."
            )
        if self._bottom().sampler.visible_transform:
            raise ValueError(
                "Chains with a `visible_transform` do not follow the model's energy, so no "
                'likelihood describes them. For a rectifier with one, use "truncated_gaussian".'
            )

    def _has_way_down(self) -> bool:
        return all(layer._settings.types[-1].features_are_signals for layer in self._stack()[:-1])

    def _require_way_down(self) -> None:
        if not self._has_way_down():
            raise ValueError(
                "Above spike-and-slab units this model knows the spikes alone, so it cannot "
                "generate or score data. Use `predict` or `to_classifier`."
            )


def _with_observed(rows: NDArray[Any], batch: NDArray[Any], given: Any) -> NDArray[Any]:
    """Puts back the digits that the model's dtype lost. Codes and their probabilities lose none."""
    if rows.size != batch.size or rows.dtype.kind != "f":
        return rows
    batch = batch.reshape(rows.shape)
    return np.where(np.isnan(batch), rows, batch).astype(
        given if given == "float64" else rows.dtype
    )
