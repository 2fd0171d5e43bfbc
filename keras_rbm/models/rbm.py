from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import keras
from numpy.typing import ArrayLike

from keras_rbm.backend import probability
from keras_rbm.couplings.base import Coupling
from keras_rbm.couplings.uncertainty import WeightUncertainty
from keras_rbm.layers import parameters
from keras_rbm.layers.rbm import RBMLayer
from keras_rbm.models import rows
from keras_rbm.models.undirected import UndirectedModel
from keras_rbm.samplers.base import Sampler
from keras_rbm.units.base import Units, Values

if TYPE_CHECKING:
    import pandas as pd


@keras.saving.register_keras_serializable(package="keras_rbm")
class RBM(UndirectedModel):
    """A restricted Boltzmann machine. With binary units, p(v, h) ∝ exp(aᵀv + bᵀh + vᵀWh).

    Args:
        units: Number of hidden units.
        visible: "bernoulli", "spin", "categorical", "gaussian", "truncated_gaussian", "table" for
            DataFrames, or an object from `keras_rbm.units`. `Mixed` has a type for each column.
        hidden: Any of those but `Mixed` and a table, or "spike_slab".
        coupling: "dense", or a `keras_rbm.couplings.Coupling` of your own.
        sampler: "cd", "pcd", "fpcd", "pt", "trajectory" or an object from `keras_rbm.samplers`.
            "auto" is `PersistentCD(jumps=True)`, but `ParallelTempering(jumps=True)` for real data
            under discrete hidden units, and "cd" under dropout.
        weight_uncertainty: True, or a `WeightUncertainty`, to train a distribution over W.
        dropout: The fraction of hidden units that each training row drops. Outputs are scaled by
            the fraction that is kept.
        allow_missing: Whether NaN marks a missing value, which training sums out.
        missing_steps: Sweeps that infer a row's missing values: of Gibbs sampling in training, and
            of mean field in `predict` and the likelihood. The default is 10, or 3 for a table.
            Raise it where most of a row is missing.
        sparsity_target: The fraction of rows for which each hidden unit should be on.
        sparsity_weight: The factor on the KL divergence of each unit's mean from that target.
        centered: Whether the kernel is trained on signals less their running means (Melchior,
            Fischer and Wiskott 2016). This changes the path of training, not the family of models.
        kernel_initializer: Initializer of W. The default is normal with a spread of 0.01, or of
            about 1 / √visible for real data under binary hidden units, or under a penalty other
            than L2.
        bias_initializer: Initializer of the biases. The default starts them from the data.
        kernel_regularizer: Keras regularizer of W.
        kernel_constraint: Keras constraint on W.
        kernel_mask: A matrix of shape (columns, units) whose zeros mark pairs with no coupling.
        seed: Fixes the initial kernel, the order of the data and all sampling.

    Attributes:
        layer: The `RBMLayer` that owns the weights.
        trials: In a model from `tune`, a dictionary for each trial. They are not saved with it.

    Examples:
        >>> rbm = RBM(500, seed=0)
        >>> rbm.compile()
        >>> rbm.fit(x, epochs=10)
        >>> print(rbm.log_likelihood(x_test))
    """

    trials: Sequence[dict[str, Any]] = ()

    def __init__(
        self,
        units: int,
        *,
        visible: str | Units = "bernoulli",
        hidden: str | Units = "bernoulli",
        coupling: str | Coupling = "dense",
        sampler: str | Sampler = "auto",
        weight_uncertainty: bool | WeightUncertainty = False,
        dropout: float = 0.0,
        allow_missing: bool = False,
        missing_steps: int | None = None,
        sparsity_target: float | None = None,
        sparsity_weight: float = 1.0,
        centered: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        kernel_regularizer: Any = None,
        kernel_constraint: Any = None,
        kernel_mask: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        given = {
            "units": units,
            "visible": visible,
            "hidden": hidden,
            "coupling": coupling,
            "sampler": sampler,
            "weight_uncertainty": weight_uncertainty,
            "dropout": dropout,
            "allow_missing": allow_missing,
            "missing_steps": missing_steps,
            "sparsity_target": sparsity_target,
            "sparsity_weight": sparsity_weight,
            "centered": centered,
            "kernel_initializer": kernel_initializer,
            "bias_initializer": bias_initializer,
            "kernel_regularizer": kernel_regularizer,
            "kernel_constraint": kernel_constraint,
            "kernel_mask": kernel_mask,
            "seed": seed,
        }
        super().__init__(RBMLayer, given | kwargs)

    @classmethod
    def from_parameters(
        cls,
        kernel: ArrayLike,
        visible_bias: ArrayLike,
        hidden_bias: ArrayLike,
        *,
        row_shape: Sequence[int] | None = None,
        **kwargs: Any,
    ) -> Self:
        """A built model with these parameters, which a later `fit` starts from.

        Args:
            kernel: W, of shape (visible, hidden).
            visible_bias: a, of shape (visible,). A row or column matrix will do.
            hidden_bias: b, of shape (hidden,).
            row_shape: The shape of a row, such as (28, 28). By default rows are flat.
            **kwargs: Any other values that `get_parameters` returns, and constructor arguments.
        """
        values = {"kernel": kernel, "visible_bias": visible_bias, "hidden_bias": hidden_bias}
        values |= {name: kwargs.pop(name) for name in list(kwargs) if parameters.is_name(name)}
        width, (count,) = parameters.counts([values], kwargs)
        return cls._from_values(count, [values], row_shape or [width], kwargs)

    def get_parameters(self) -> Values:
        """Copies of `kernel` (visible, hidden), `visible_bias` and `hidden_bias`, uncentered.

        Gaussian visible units add `visible_scale`, spike-and-slab units `hidden_slab_mean`, and
        weight uncertainty `kernel_scale`. So does any further weight of a unit type of your own.
        """
        values: Values = self.layer.get_parameters()
        return values

    def surprise(self, x: "pd.DataFrame") -> "pd.DataFrame":
        """How odd each modelled cell of a table is, given the rest of its row, in nats.

        It is −log p(the cell's level | the rest) less the mean of that, plus a term for a number
        far from the others or a new category. A usual cell has from −1 to 2, and a missing one NaN.
        `.sum(axis=1)` scores the rows.
        """
        return rows.tables().surprise(self._stages, x)

    def weight_distribution(self) -> probability.Normal:
        """The distribution of an uncertain kernel: a TFP `Normal`, shaped like the kernel."""
        return self._stages.posteriors()[0]
