"""Checks of a trained model's samples, chains and hidden units."""

from keras_rbm.diagnostics.comparison import Comparison, compare
from keras_rbm.diagnostics.report import Report, diagnose

__all__ = ["Comparison", "Report", "compare", "diagnose"]
