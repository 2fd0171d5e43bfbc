from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras

from keras_rbm._utils import arguments
from keras_rbm.layers import constraints, parameters, settings
from keras_rbm.layers.rbm import RBMLayer
from keras_rbm.models.stack import Stack
from keras_rbm.units.base import Units


@keras.saving.register_keras_serializable(package="keras_rbm")
class DBN(Stack):
    """A deep belief network: RBMs, each trained on the hidden activity of the one below.

    The top RBM is the prior, and the others generate downwards. `fit` divides its epochs among the
    layers, and passes each batch up as it comes, so the transformed data is never stored.

    Args:
        units: Size of each hidden layer, bottom first.
        hidden: As for `RBM`, or a list with one for each layer.
        propagate: Whether a layer learns from "samples" of the one below, which raises the bound on
            the likelihood, or from its "means", which is less noisy.
        **options: Any other argument of `RBM`. It applies to every layer, except that `visible`,
            `allow_missing` and a sampler's `visible_transform` concern the data alone.
            `coupling` and `sampler` may be lists. With sampler="auto" each layer has the default
            for its own unit types.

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
        each = {
            "hidden": arguments.each("hidden", hidden, len(counts)),
            "coupling": arguments.each("coupling", ours.pop("coupling", "dense"), len(counts)),
            "kernel_mask": constraints.read_masks(ours.pop("kernel_mask", None), len(counts)),
        }
        if isinstance(ours.get("sampler"), list | tuple):
            each["sampler"] = arguments.each("sampler", ours["sampler"], len(counts))
        stages: list[RBMLayer] = []
        for index, count in enumerate(counts):
            inherited = stages[-1].store.settings.above() if stages else ours
            own = {name: values[index] for name, values in each.items()}
            stages.append(RBMLayer(count, generative_weight=0.0, **inherited | own, **shared))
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
            parameters.assign(layer.store, [own])
        return model

    def get_config(self) -> dict[str, Any]:
        configs = [settings.for_model(layer.get_config()) for layer in self.stages]
        each = {name: [own[name] for own in configs] for name in ("units", "hidden", "coupling")}
        each["kernel_mask"] = [config["kernel_mask"][0] for config in configs]
        inherited = repr(self.stages[0].sampler.without_transform())
        if any(repr(layer.sampler) != inherited for layer in self.stages[1:]):
            each["sampler"] = [config["sampler"] for config in configs]
        return {**configs[0], **self._own_config(), **each}
