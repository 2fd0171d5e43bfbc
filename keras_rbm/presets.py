"""The named models of two papers. Each function returns a compiled model.

Further keyword arguments go to the model's constructor, and replace the preset's own.

Ding et al. (2016) give sizes and no rates, so their models have this package's defaults. The
Gaussian RBMs of Niu et al. have uniform weights, zero biases and no centering, as in the paper, and
σ = 1, which suits pixels in [0, 1].
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import keras

from keras_rbm.layers import DBMLayer, RBMLayer
from keras_rbm.models.base import BoltzmannModel
from keras_rbm.models.dbm import DBM
from keras_rbm.models.dbn import DBN
from keras_rbm.models.rbm import RBM
from keras_rbm.models.stack import Stack
from keras_rbm.optimizers import ImprovedCD
from keras_rbm.samplers import ParallelTempering
from keras_rbm.units import Gaussian

__all__ = ["grbm", "pc_grbm", "rpc_grbm", "spc_grbm", "wdbm", "wdbn", "wrbm", "wssdbm"]

_Model = TypeVar("_Model", bound=BoltzmannModel)
_UNCERTAIN: dict[str, Any] = {"weight_uncertainty": True}
# The paper prints its rate as 0.
_NIU_RATE = 0.01


def wrbm(units: int = 1000, **options: Any) -> RBM:
    """An RBM with uncertain weights. The paper gives no width; this is its deep models' first."""
    return _compiled(RBM(units, **_UNCERTAIN | options))


def wdbn(units: Sequence[int] = (1000, 2000), **options: Any) -> DBN:
    """A DBN with uncertain weights."""
    return _compiled(DBN(units, **_UNCERTAIN | options))


def wdbm(units: Sequence[int] = (1000, 1000), **options: Any) -> DBM:
    """A DBM with uncertain weights."""
    return _compiled(DBM(units, **_UNCERTAIN | options))


def wssdbm(
    units: Sequence[int] = (1000, 1000),
    *,
    spikes: int = 1000,
    visible: Any = "gaussian",
    hidden: Any = "spike_slab",
    **options: Any,
) -> Stack:
    """A spike-and-slab RBM whose spike probabilities feed a binary DBM with uncertain weights.

    The paper gives no equations for it, so this is one reading. It has the methods of a DBN, and
    `fit` trains the RBM and then the DBM. It gives features and classifiers, but no samples.

    Args:
        units: The DBM's hidden layers.
        spikes: The RBM's hidden units.
        visible: The RBM's visible type.
        hidden: The RBM's hidden type, such as `SpikeSlab(pool=2)`.
        **options: Arguments of the DBM. With `sampler="pcd"`, the RBM has that sampler too.
    """
    name, dtype = options.pop("name", None), options.get("dtype")
    shared: dict[str, Any] = {"seed": options.get("seed"), "dtype": dtype}
    sampler = "pcd" if options.get("sampler") == "pcd" else "auto"
    bottom = RBMLayer(spikes, visible=visible, hidden=hidden, sampler=sampler, **shared)
    above = {key: bottom.store.settings.above()[key] for key in ("visible", "seed")}
    top = DBMLayer(units, **_UNCERTAIN | options | above)
    return _compiled(Stack([bottom, top], propagate="means", name=name, dtype=dtype))


def grbm(units: int = 300, **options: Any) -> RBM:
    """The baseline of Niu et al.: a Gaussian RBM trained by CD-1 and SGD."""
    return _niu(units, keras.optimizers.SGD(_NIU_RATE), {"sampler": "cd", **options})


def pc_grbm(units: int = 300, **options: Any) -> RBM:
    """A Gaussian RBM with ten evenly spaced temperatures and the `ImprovedCD` update."""
    return _tempered(units, None, options)


def rpc_grbm(units: int = 300, **options: Any) -> RBM:
    """`pc_grbm` whose visible draws pass through ReLU."""
    return _tempered(units, "relu", options)


def spc_grbm(units: int = 300, **options: Any) -> RBM:
    """`pc_grbm` whose visible draws pass through softplus."""
    return _tempered(units, "softplus", options)


def _tempered(units: int, transform: str | None, options: dict[str, Any]) -> RBM:
    sampler = ParallelTempering(10, adaptive=False, visible_transform=transform)
    return _niu(units, ImprovedCD(_NIU_RATE), {"sampler": sampler, **options})


def _niu(units: int, optimizer: keras.Optimizer, options: dict[str, Any]) -> RBM:
    recipe = {
        "visible": Gaussian(scale=1.0),
        "centered": False,
        "kernel_initializer": keras.initializers.RandomUniform(-0.05, 0.05),
        "bias_initializer": "zeros",
    }
    return _compiled(RBM(units, **recipe | options), optimizer)


def _compiled(model: _Model, optimizer: keras.Optimizer | None = None) -> _Model:
    model.compile(optimizer)
    return model
