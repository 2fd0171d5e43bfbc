from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras

from keras_rbm import arguments
from keras_rbm.layers import constraints, parameters, settings
from keras_rbm.layers.rbm import RBMLayer
from keras_rbm.models.stack import Stack
from keras_rbm.units.base import Units


@keras.saving.register_keras_serializable(package="keras_rbm")
class DBN(Stack):
    """A deep belief network: RBMs, each trained on the hidden activity of the one below.

    The top RBM is the prior, and the others generate downwards. `fit` shares its epochs among the
    layers, and passes each batch up as it comes, so the transformed data is never stored.

    Args:
        units: Size of each hidden layer, bottom first.
        hidden: As for `RBM`, or a list with one for each layer.
        propagate: Whether a layer learns from "samples" of the one below, which raises the bound on
            the likelihood, or from its "means", which is less noisy.
        **options: Any other argument of `RBM`. It applies to every layer, except that `visible`,
            `allow_missing` and a sampler's `visible_transform` concern the data alone.

    Attributes:
        stages: The `RBMLayer`s, bottom first.

    Hinton, Osindero and Teh (2006), A fast learning algorithm for deep belief nets.
    """

    def __init__(
        self,
        units: Sequence[int],
        *,
        hidden: str | Units | Sequence[str | Units] = "bernoulli",
        propagate: str = "samples",
        **options: Any,
    ) -> None:
        counts = arguments.sizes("units", units)
        ours, for_keras = settings.split(options)
        shared = {key: value for key, value in for_keras.items() if key != "name"}
        stages = []
        kinds = arguments.each("hidden", hidden, len(counts))
        masks = constraints.read_masks(ours.pop("kernel_mask", None), len(counts))
        for count, kind, mask in zip(counts, kinds, masks, strict=True):
            own = {"hidden": kind, "kernel_mask": mask, "generative_weight": 0.0}
            stages.append(RBMLayer(count, **own, **ours, **shared))
            ours = stages[-1]._settings.above()
        super().__init__(stages, propagate=propagate, **for_keras)

    @classmethod
    def from_parameters(
        cls,
        values: Sequence[Mapping[str, Any]],
        *,
        row_shape: Sequence[int] | None = None,
        **options: Any,
    ) -> Self:
        """A built model from a list as `get_parameters` returns; see `RBM.from_parameters`."""
        width, counts = parameters.counts(values, options)
        model = cls(counts, **options)
        model.build((None, *(row_shape or [width])))
        for layer, own in zip(model.stages, values, strict=True):
            layer._set_parameters([own])
        return model

    def get_config(self) -> dict[str, Any]:
        configs = [layer._model_config() for layer in self.stages]
        each = {name: [config[name] for config in configs] for name in ("units", "hidden")}
        masks = [config["kernel_mask"][0] for config in configs]
        return {**self._own_config(), **configs[0], **each, "kernel_mask": masks}
