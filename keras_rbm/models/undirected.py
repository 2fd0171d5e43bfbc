"""What an RBM and a DBM share: they are one machine, in one layer."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from keras_rbm import backend, network
from keras_rbm.layers.base import BoltzmannLayer
from keras_rbm.likelihood import pseudo
from keras_rbm.models.generative import GenerativeModel

_pseudo_likelihood = backend.jit(pseudo.pseudo_likelihood)


class UndirectedModel(GenerativeModel):
    def __init__(self, kind: type, arguments: dict[str, Any]) -> None:
        if "generative_weight" in arguments:
            raise TypeError(
                f"`generative_weight` is an argument of {kind.__name__}, not of a model."
            )
        for_keras = {key: arguments[key] for key in ("dtype", "trainable") if key in arguments}
        super().__init__(name=arguments.pop("name", None), **for_keras)
        self.layer = kind(generative_weight=0.0, **arguments)
        self._add_monitors(with_pseudo_likelihood=self._has_pseudo_likelihood())

    def free_energy(self, x: Any) -> NDArray[Any]:
        """F(v) = −log p(v) − log Z for each row; lower is likelier.

        For a DBM or a row with gaps it is the mean-field upper bound, and under dropout the mean
        over masks.
        """
        return self._map(network.compiled_free_energy, self._read(x).batches())

    def pseudo_likelihood(self, x: Any) -> NDArray[Any]:
        """Σᵢ log p(vᵢ | the other visible units) for each discrete row, exactly, in nats."""
        if not self._has_pseudo_likelihood():
            raise ValueError(
                "A pseudo-likelihood needs discrete visible units of one type, one hidden layer, "
                "no dropout and no `allow_missing`. Use `log_likelihood` or `evaluate`."
            )
        return self._pseudo_likelihoods(self._read(x).states())

    def get_config(self) -> dict[str, Any]:
        own = {"name": self.name, "trainable": self.trainable}
        return {**own, "dtype": self.layer.get_config()["dtype"], **self.layer._model_config()}

    def _stack(self) -> Sequence[BoltzmannLayer]:
        return [self.layer]

    def _pseudo_likelihoods(self, batches: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """A value between a unit's states scores its cross-entropy."""
        return self._map(lambda stages, x: _pseudo_likelihood(stages[0].machine, x), batches)

    def _has_pseudo_likelihood(self) -> bool:
        settings = self.layer._settings
        plain = not (settings.dropout or settings.allow_missing)
        return bool(settings.types[0].states) and len(settings.types) == 2 and plain

    def _built_from(self, values: Sequence[Any], row_shape: Sequence[int]) -> Self:
        self.build((None, *row_shape))
        self.layer._set_parameters(values)
        return self
