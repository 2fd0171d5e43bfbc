"""TensorFlow Probability priors as plain data, so that opening a file never runs code."""

from typing import Any

import numpy as np
from keras import ops

from keras_rbm import backend
from keras_rbm.backend import probability

Description = dict[str, Any]

# The kinds of TFP object that a prior may be made of, and the base class of each.
_KINDS = {"distributions": "Distribution", "bijectors": "Bijector"}
# They do not affect the density.
_IGNORED = ("name", "validate_args", "allow_nan_stats", "dtype", "parameters", "kwargs_split_fn")


def described(prior: Any) -> Description:
    """The data for a TFP distribution of either backend. A description stays as it is."""
    description = prior if isinstance(prior, dict) else _described(prior)
    if not isinstance(description, dict) or "distributions" not in description:
        raise ValueError(
            "`prior` must be a TensorFlow Probability distribution, such as "
            f"`tfp.distributions.Laplace(0.0, 0.1)`; received {prior!r}."
        )
    _require_density(built(description, "float32"))
    return description


def built(description: Any, dtype: str) -> Any:
    """The inverse of `described`, on this backend. It can name nothing but TFP's own classes."""
    if isinstance(description, list) and any(isinstance(each, dict) for each in description):
        return [built(each, dtype) for each in description]
    if description is None or isinstance(description, bool):
        return description
    if not isinstance(description, dict):
        return np.asarray(description, dtype)
    kind = next((kind for kind in _KINDS if kind in description), None)
    found = kind and _class(kind, str(description[kind]))
    if not found:
        raise ValueError(f"The prior names no TensorFlow Probability class: {description!r:.200}.")
    return found(**{name: built(each, dtype) for name, each in description["arguments"].items()})


def _class(kind: str, name: str) -> Any:
    module = getattr(probability.library(), kind)
    found = getattr(module, name, None)
    return (
        found
        if isinstance(found, type) and issubclass(found, getattr(module, _KINDS[kind]))
        else None
    )


def _described(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    cls = type(value)
    # TFP has private twins of some classes, under the same name with an underscore.
    name = cls.__name__.removeprefix("_")
    for kind in _KINDS:
        if cls.__module__.startswith("tensorflow_probability.") and _class(kind, name):
            given = {k: v for k, v in value.parameters.items() if k not in _IGNORED}
            given = {k: v for k, v in given.items() if v is not None}
            return {kind: name, "arguments": {k: _described(v) for k, v in given.items()}}
    if (array := np.asarray(value)).dtype.kind not in "iuf":
        raise ValueError(
            "A prior is saved as data, so it must be made of TensorFlow Probability's own "
            f"distributions and bijectors, with numbers for arguments; it holds {value!r:.100}."
        )
    return array.tolist()


def _require_density(prior: probability.Distribution) -> None:
    """A normal posterior reaches every real number, so any other support makes the KL infinite."""
    name = type(prior).__name__
    if len(prior.event_shape):
        raise ValueError(
            f"A prior describes one weight; this {name} has events of shape {prior.event_shape}. "
            "Pass a scalar distribution."
        )
    points = ops.convert_to_tensor(
        np.array([-1.0, 1.0], "float32").reshape(2, *[1] * len(prior.batch_shape))
    )
    bijector = prior.experimental_default_event_space_bijector()
    # The bijector maps the real line onto the support.
    ends = backend.to_numpy(1e9 * points if bijector is None else bijector(1e9 * points))
    whole = np.all(ends.min(axis=0) < -1e3) and np.all(ends.max(axis=0) > 1e3)
    real = "float" in str(prior.dtype)
    if not (whole and real and np.isfinite(backend.to_numpy(prior.log_prob(0.01 * points))).all()):
        raise ValueError(
            f"A prior needs a density on the whole real line, which this {name} does not have. "
            "Pass a Normal, Laplace or StudentT, or a mixture of them, with a positive scale."
        )
