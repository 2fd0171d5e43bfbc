"""What an RBM and a DBM share: they are one machine, in one layer."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import NDArray

from keras_rbm.core import network
from keras_rbm.core.machine import Machine
from keras_rbm.layers import parameters, settings
from keras_rbm.layers.stages import Stages
from keras_rbm.models.base import BoltzmannModel


class UndirectedModel(BoltzmannModel):
    def __init__(self, kind: type, arguments: dict[str, Any]) -> None:
        if "generative_weight" in arguments:
            raise TypeError(
                f"`generative_weight` is an argument of {kind.__name__}, not of a model."
            )
        for_keras = {key: arguments[key] for key in ("dtype", "trainable") if key in arguments}
        name = arguments.pop("name", None)
        layer = kind(generative_weight=0.0, **arguments)
        logged = Stages([layer]).has_pseudo_likelihood()
        super().__init__([layer], "samples", logged, name=name, **for_keras)
        self.layer = layer

    def machine(self) -> Machine:
        """The parameters now, as a `Machine`. Inside a step it is differentiable in the weights."""
        machine: Machine = self.layer.machine()
        return machine

    def free_energy(self, x: Any) -> NDArray[Any]:
        """F(v) = −log p(v) − log Z for each row; lower is likelier.

        For a DBM or a row with missing values it is the mean-field upper bound, and under dropout
        the mean over masks.
        """
        return self._stages.map(
            network.compiled_free_energy, self._stages.adapter(x).batches(kept=1)
        )

    def pseudo_likelihood(self, x: Any) -> NDArray[Any]:
        """Σᵢ log p(vᵢ | the other visible units) for each discrete row, exactly, in nats."""
        if not self._stages.has_pseudo_likelihood():
            raise ValueError(
                "A pseudo-likelihood needs discrete visible units of one type, one hidden layer, "
                "no labels, no dropout and no `allow_missing`. Use `log_likelihood` or `evaluate`."
            )
        return self._stages.pseudo_likelihoods(self._stages.adapter(x).states())

    def get_config(self) -> dict[str, Any]:
        own = {"name": self.name, "trainable": self.trainable}
        return {**own, **settings.for_model(self.layer.get_config())}

    @classmethod
    def _from_values(
        cls, units: Any, values: Sequence[Any], row_shape: Sequence[int], options: dict[str, Any]
    ) -> Self:
        model = cls(units, **options)
        model.build((None, *row_shape))
        parameters.assign(model.layer.store, values)
        return model
