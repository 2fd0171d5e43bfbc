"""The base class of the models: Keras's interface, and the methods that every model has."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import keras
from numpy.typing import NDArray

from keras_rbm import backend
from keras_rbm._utils import arguments, keras_internals, limits
from keras_rbm._utils.overrides import overrides
from keras_rbm.backend import Tensor, Variable, probability, replicas
from keras_rbm.backend.steps import serve
from keras_rbm.core import imputation
from keras_rbm.data.adapter import Epochs
from keras_rbm.export import classifier, request
from keras_rbm.layers import learning
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.layers.stages import Stages
from keras_rbm.likelihood.estimate import Estimate
from keras_rbm.models import rows, saving, scoring, subclasses, summary
from keras_rbm.training import compiling, evaluation, preparation, supervision
from keras_rbm.training.trainer import Trainer, is_stepping

if TYPE_CHECKING:
    import pandas as pd

_Method = TypeVar("_Method", bound=Callable[..., Any])
# A subclass that replaces one of these gets the labels, and the model's output, in each step.
_HOOKS = ("call", "compute_loss", "compute_metrics", "train_step", "test_step")


def in_scope(method: _Method) -> _Method:
    """Runs a method under the strategy that its model was made in, as it may create weights."""

    @functools.wraps(method)
    def scoped(self: "BoltzmannModel", *args: Any, **kwargs: Any) -> Any:
        with replicas.scope(self._trainer.made_in):
            return method(self, *args, **kwargs)

    return scoped  # type: ignore[return-value]


class BoltzmannModel(keras.Model):
    """Boltzmann layers in a stack, each of which models the features of the one below.

    Uncertain kernels enter the methods by their means, except where one says otherwise.
    """

    # Set by a stack's `fit`, whose layers learn in turn.
    _epochs_per_layer: tuple[int, ...] | None = None

    def __init__(
        self,
        stages: Sequence[BoltzmannLayer],
        propagate: str,
        with_pseudo_likelihood: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.stages = list(stages)
        self._stages = Stages(stages)
        self._trainer = Trainer(
            self,
            stages,
            propagate,
            with_pseudo_likelihood,
            lambda: overrides(self, BoltzmannModel, _HOOKS),
        )

    # Building and compiling.

    @in_scope
    def build(self, input_shape: Any) -> None:
        for layer in self.stages:
            if not layer.built:
                layer.build(input_shape)
            input_shape = layer.compute_output_shape(input_shape)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        for layer in self.stages:
            if is_stepping():  # The layers learn through `compute_loss`, not by being called.
                inputs = learning.features(layer.store, inputs, noisy=bool(training))
            else:
                inputs = layer(inputs, training=training)
        return inputs

    @in_scope
    def compile(
        self,
        optimizer: Any = None,
        loss: None = None,
        *,
        steps_per_execution: int | str = "auto",
        jit_compile: bool | str = "auto",
        run_eagerly: bool = False,
        **kwargs: Any,
    ) -> None:
        """Sets the optimiser. There is no loss to choose.

        Args:
            optimizer: Any Keras optimiser, or None for the tuned default.
            loss: Must be None.
            steps_per_execution: Steps between returns to Python. "auto" runs up to 32, or one if a
                callback works batch by batch.
            jit_compile: Whether XLA compiles the step. "auto" is yes, wherever Keras allows it.
            run_eagerly: Runs the step operation by operation, for debugging.
        """
        compiling.refuse_others({"loss": loss, **kwargs})
        options = optimizer, steps_per_execution, jit_compile, run_eagerly
        compiling.compile_model(self._trainer, super().compile, *options)

    # The step.

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """⟨F(x)⟩ − ⟨F(chains)⟩, plus the penalties and whatever `add_loss` has added.

        Its gradient estimates that of −log-likelihood. In training it also advances the chains.
        `y` is for a `ClassRBM` or a subclass, and `y_pred` for a subclass.
        """
        return self._trainer.loss(x, y, sample_weight, training)

    def train_step(self, *arguments: Any) -> Any:
        """One update by the gradient of `compute_loss`.

        As in Keras, it takes `(data,)` and returns the logs on TensorFlow, and takes
        `(state, data)` and returns `(logs, state)` on JAX. `data` is `(x, y, sample_weight)`.
        """
        return serve(self._trainer.train_on, self._trainer.groups(True), *arguments)

    def test_step(self, *arguments: Any) -> Any:
        """The logs for one batch, with every weight left as it is."""
        return serve(self._trainer.test_on, self._trainer.groups(False), *arguments)

    def make_train_function(self, force: bool = False) -> None:
        if force or self.train_function is None:
            self.train_function: Any = supervision.function(self._trainer, is_training=True)

    def make_test_function(self, force: bool = False) -> None:
        if force or self.test_function is None:
            self.test_function: Any = supervision.function(self._trainer, is_training=False)

    @property
    def metrics(self) -> list[Any]:
        # Listed here, not held in an attribute, where saving would find them.
        return [*super().metrics, *self._trainer.monitors.metrics.values()]

    # Keras's loops.

    @in_scope
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Any = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Trains the model. The arguments are Keras's, with these differences.

        The first call builds the model and initialises its biases from the data. `y` reaches only a
        `ClassRBM`, or a subclass's own step or loss. `class_weight` is refused. `batch_size`
        defaults to 100. Arrays and PyDatasets get a new order in each epoch, fixed by the seed. It
        ends with a health check, which gives a `FitWarning` for each fault that it finds.

        `epochs` defaults to 1. A model of a table needs no `compile`, and without `epochs` trains
        for as long as suits its number of rows.

        Args:
            x: Rows of any shape, as an array, a sparse matrix, a list or a DataFrame; or a
                tf.data.Dataset, PyDataset or generator whose batches are x, (x, label),
                (x, label, weights) or a dictionary.
            sample_weight: How much each row of an array counts. Only the ratios matter, and a row
                of weight 0 has no effect.
        """
        bottom = self._stages.bottom
        if bottom.settings.has_table and not self.compiled:
            self.compile()
        preparation.require_compiled(self, "fit", class_weight)
        shows_types = verbose and bottom.settings.has_table and not bottom.built
        fit = preparation.fit(
            self._trainer,
            preparation.adapter_for_steps(self._trainer, x, y, sample_weight),
            batch_size=batch_size,
            epochs=epochs,
            epochs_per_layer=self._epochs_per_layer,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
            validation_data=validation_data,
            validation_split=validation_split,
            validation_steps=validation_steps,
            validation_batch_size=validation_batch_size,
            validation_freq=validation_freq,
        )
        if shows_types:
            summary.show(self.column_types().to_string() + "\n")
        return fit.run(callbacks, verbose, initial_epoch)

    @in_scope
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """The values that `fit` logs, averaged over the rows of `x`."""
        preparation.require_compiled(self, "evaluate")
        if not isinstance(x, Epochs):  # `fit` has prepared its validation data already.
            self._stages.bottom.require_built()
            adapter = preparation.adapter_for_steps(self._trainer, x, y, sample_weight)
            x = preparation.evaluation_epochs(adapter, batch_size, steps)
        logs = evaluation.evaluate(self._trainer, x, callbacks, verbose)
        return evaluation.returned(self, logs, return_dict)

    @backend.full_precision()
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> NDArray[Any]:
        """The hidden means, (rows, units), or a `ClassRBM`'s class probabilities.

        A progress bar needs `verbose=1`.
        """
        batch_size = arguments.optional_integer("batch_size", batch_size)
        options = batch_size, arguments.optional_integer("steps", steps), callbacks, verbose
        outputs: NDArray[Any] = evaluation.predict(self, self._stages.adapter(x), *options)
        return outputs

    @in_scope
    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """One update on the rows of `x`."""
        preparation.require_compiled(self, "train_on_batch", class_weight)
        adapter = preparation.adapter_for_steps(self._trainer, x, y, sample_weight)
        preparation.prepare(self._trainer, adapter, one_batch=True)
        self.make_train_function()
        logs = evaluation.on_batch(self, self.train_function, adapter)
        return evaluation.returned(self, logs, return_dict)

    @in_scope
    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        """`evaluate` for one batch."""
        preparation.require_compiled(self, "test_on_batch")
        self._stages.bottom.require_built()
        adapter = preparation.adapter_for_steps(self._trainer, x, y, sample_weight)
        self.make_test_function()
        logs = evaluation.on_batch(self, self.test_function, adapter)
        return evaluation.returned(self, logs, return_dict)

    def predict_on_batch(self, x: Any) -> NDArray[Any]:
        return self.predict(x)

    # What a trained model gives.

    def reconstruct(self, x: Any, *, probabilities: bool = False) -> Any:
        """The visible means given the hidden means of `x`, shaped like `x`.

        Categorical units give their likeliest code, or with `probabilities` that of each category,
        on a further axis. With `Mixed` units those lie side by side in flat rows. A table gives
        a DataFrame, whose columns with `probabilities` are pairs of a name and a category.
        """
        return rows.reconstruct(self._stages, x, probabilities)

    def impute(
        self,
        x: Any,
        *,
        steps: int = 100,
        runs: int = imputation.RUNS,
        probabilities: bool = False,
        draws: int | None = None,
        seed: int | None = None,
    ) -> Any:
        """`x` with each NaN replaced by its mean given the observed values of its row.

        Any model can do this, with or without `allow_missing`. It gives a `FitWarning` if the runs
        stay in different modes, and then needs more `steps`. A table gives a DataFrame, in which a
        number is the valid one nearest to that mean.

        Args:
            x: Rows, in any form that `fit` takes.
            steps: Gibbs sweeps that hold the observed values. The second half is averaged.
            runs: Independent chains for each row.
            probabilities: As for `reconstruct`; without it, a category is the likeliest code.
            draws: With a number, the result is a list of that many copies of `x`, each filled by
                an independent draw.
            seed: Fixes the draws. Without it, each call gives a new estimate.
        """
        runs = arguments.integer("runs", runs, most=limits.COUNT)
        return rows.impute(self._stages, x, steps, runs, seed, probabilities, draws)

    def sample(
        self,
        count: int | None = None,
        *,
        steps: int = 1000,
        seed: int | None = None,
        start: Any = None,
        clamp: Any = None,
        given: Mapping[Any, Any] | None = None,
    ) -> Any:
        """Visible states from independent Gibbs chains, shaped like the data.

        The chains start from independent units, anneal to the model over half of the steps, and
        run on the model itself for the rest. A model with a tempering sampler then runs as many
        steps of that. Last, the chains jump among the modes, which corrects their shares. A DBN
        runs the chains in its top RBM, and draws downwards from there.

        Args:
            count: Number of chains, by default 1.
            steps: Gibbs sweeps.
            seed: Fixes the draws. Without it, each call gives new ones.
            start: Rows to run plain Gibbs chains from, one each, instead of `count`.
            clamp: Rows whose NaN are drawn while their other values are held, instead of `count`.
            given: For a table, conditions that every row meets. By the name of a column it has a
                value, a list of categories, or `slice(low, high)`, which includes both ends.
        """
        return rows.sample(self._stages, count, steps, seed, start, clamp, given)

    def column_types(self) -> "pd.DataFrame":
        """For each column of a table: the `type` that it got, its `levels`, and a `remark`."""
        return rows.tables().column_types(self._stages)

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
        options = {"steps": steps, "runs": runs, "seed": seed, "verbose": verbose}
        return scoring.log_partition(self._stages, method, **options)

    def log_likelihood(
        self,
        x: Any,
        method: str = "auto",
        *,
        steps: int = 10_000,
        runs: int = 100,
        seed: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
    ) -> Estimate:
        """The mean of log p(v) over the rows, in nats, with each row's value in `per_row`.

        A DBN, a DBM or a row with missing values gives a variational lower bound. The arguments
        are those of `log_partition`; AIS is optimistic on average. An RBM also has the conservative
        method "raise", whose chains anneal back from `runs` rows of `x`, chosen at random.

        With `sample_weight`, a number for each row of an array, the mean is weighted. A row of
        weight 0 is not read, and has NaN in `per_row`.
        """
        options = {"steps": steps, "runs": runs, "seed": seed, "verbose": verbose}
        return rows.log_likelihood(self._stages, x, method, sample_weight, **options)

    def predict_spread(
        self, x: Any, draws: int = 100, *, seed: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and the standard deviation of `predict(x)` over draws of uncertain kernels."""
        return scoring.predict_spread(self._stages, x, draws, seed)

    def slab_distribution(self, x: Any) -> probability.Normal:
        """p(slabs | x, spikes on) in the lowest spike-and-slab layer: a TFP `Normal`.

        Its batch shape is (rows, units × pool). Where a spike is off, its slabs have no effect.
        """
        return scoring.slab_distribution(self._stages, x)

    def to_classifier(
        self, classes: int, *, dropout: float = 0.0, uncertain: bool = False, top_down: bool = True
    ) -> keras.Model:
        """An uncompiled model of stock Keras layers and operations, with a copy of the weights.

        Its layer "features" gives what `predict` gives, and feeds a new softmax over `classes`.

        Args:
            classes: Number of classes.
            dropout: The fraction of each hidden layer that is dropped while the classifier trains.
            uncertain: Whether uncertain kernels keep their distributions, and not just their means.
                The result is then a `fine_tuning.UncertainClassifier` around the stock model.
            top_down: Whether a DBM's hidden layers also see the mean field of those above. If
                False, "features" is the first sweep alone: a feed-forward network, which
                `fine_tune` trains faster. Other models have no such input.
        """
        self._stages.require_arrays()
        if arguments.flag("uncertain", uncertain):
            return classifier.uncertain(self._stages, classes, dropout, top_down)
        return classifier.to_classifier(self._stages, classes, dropout, top_down)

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
        request.export(self._stages, filepath, format, verbose, input_signature, endpoints)

    # Size and files.

    def count_params(self) -> int:
        """The values that define the model, without the chains and the other training state."""
        total: int = super().count_params()
        states = [state for store in self._stages.stores for state in store.variables.states]
        return total - summary.size([self._trainer.fault, *states])

    def summary(
        self,
        line_length: int | None = None,
        positions: Any = None,
        print_fn: Callable[[str], Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """Keras's `summary`, with the training state apart from the model's own size."""
        texts: list[str] = []
        super().summary(line_length, positions, texts.append, *args, **kwargs)
        (print_fn or summary.show)(summary.with_own_totals(self, texts[0]))

    def save(self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any) -> None:
        """Keras's `save`. If it fails, a file that was there before stays whole."""
        if str(filepath).endswith((".h5", ".hdf5")):
            raise ValueError("Keras's old HDF5 format cannot hold this model. Save to `.keras`.")
        subclasses.warn_of_lost_arguments(self)
        saving.write(super().save, filepath, overwrite, *args, **kwargs)

    def save_weights(
        self, filepath: Any, overwrite: bool = True, *args: Any, **kwargs: Any
    ) -> None:
        """Keras's `save_weights`. If it fails, a file that was there before stays whole."""
        saving.write(super().save_weights, filepath, overwrite, *args, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """Keras's `load_weights`. If it fails, the model stays as it was."""
        with saving.undone_on_failure(self):
            super().load_weights(*args, **kwargs)

    def save_own_variables(self, store: Any) -> None:
        subclasses.save_added(self._added_weights(), store)

    def load_own_variables(self, store: Any) -> None:
        subclasses.load_added(self._added_weights(), store)

    def get_build_config(self) -> dict[str, Any] | None:
        """It has the shapes of any layers that a subclass adds, which `build` does not know."""
        config: dict[str, Any] | None = super().get_build_config()
        added = [layer.get_build_config() for layer in self._added_layers()]
        return {**config, "added_layers": added} if config and added else config

    def build_from_config(self, config: dict[str, Any]) -> None:
        super().build_from_config({k: v for k, v in config.items() if k != "added_layers"})
        for layer, own in zip(self._added_layers(), config.get("added_layers", ()), strict=False):
            if not layer.built:
                layer.build_from_config(own)

    def get_compile_config(self) -> dict[str, Any]:
        return compiling.config(self._trainer) if self.compiled else {}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def _added_weights(self) -> list[Variable]:
        return [w for w in keras_internals.own_weights(self) if w is not self._trainer.fault]

    def _added_layers(self) -> list[keras.Layer]:
        return [layer for layer in self.layers if layer not in self.stages]
