"""An MLServer runtime for an exported model. It needs TensorFlow, and not keras_rbm.

A request chooses its signature by the output that it asks for, such as "samples". Without one it
gets "features".
"""

import numpy as np
import tensorflow as tf
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.errors import InferenceError
from mlserver.types import InferenceRequest, InferenceResponse, RequestInput
from mlserver.utils import get_model_uri

# One request must not keep the server busy for ever.
MOST_STEPS = 10_000


class SavedModel(MLModel):
    async def load(self) -> bool:
        self._model = tf.saved_model.load(await get_model_uri(self.settings))
        # Those that are named after their result.
        self._signatures = {
            name: signature
            for name, signature in self._model.signatures.items()
            if name in signature.structured_outputs
        }
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        names = [output.name for output in payload.outputs or []] or ["features"]
        if len(names) > 1 or names[0] not in self._signatures:
            raise InferenceError(f"Ask for one of {sorted(self._signatures)}; received {names}.")
        (name,), given = names, {each.name: each for each in payload.inputs}
        specs = self._signatures[name].structured_input_signature[1]
        if (received := sorted(each.name for each in payload.inputs)) != sorted(specs):
            raise InferenceError(f"{name} takes the inputs {sorted(specs)}; received {received}.")
        inputs = {key: decoded(given[key], spec) for key, spec in specs.items()}
        if not 0 < inputs.get("steps", 1) <= MOST_STEPS:
            raise InferenceError(f"steps must be from 1 to {MOST_STEPS}.")
        result = self._signatures[name](**inputs)[name].numpy()
        if not np.isfinite(result).all():
            raise InferenceError(
                'The result is not finite. For incomplete rows, ask for "imputed", or train the '
                "model with allow_missing=True."
            )
        output = NumpyCodec.encode_output(name, result)
        output.shape = list(result.shape)  # The codec would make a vector a column.
        return InferenceResponse(model_name=self.name, outputs=[output])


def decoded(given: RequestInput, spec: tf.TensorSpec) -> tf.Tensor:
    """The tensor for one input, in which null is NaN. A scalar may have the shape [1]."""
    try:
        values = np.array(given.data.root, spec.dtype.as_numpy_dtype)
        if spec.dtype.is_integer and not np.array_equal(values, given.data.root):
            raise ValueError("it has a fraction")
        values = values.reshape(given.shape if spec.shape.rank else ())
        spec.shape.assert_is_compatible_with(values.shape)
    except (ValueError, TypeError, OverflowError) as error:
        raise InferenceError(
            f"{given.name} must be {spec.dtype.name} of shape {spec.shape}: {error}"
        ) from error
    return tf.constant(values)
