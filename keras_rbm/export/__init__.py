"""Ways out of the package: stock Keras models, SavedModel, ONNX and LiteRT."""
