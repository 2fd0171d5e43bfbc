"""Estimators for scikit-learn's pipelines and searches. This module needs scikit-learn."""

from keras_rbm.sklearn.supervised import DBNClassifier, DBNRegressor
from keras_rbm.sklearn.transformer import RBMTransformer

__all__ = ["DBNClassifier", "DBNRegressor", "RBMTransformer"]
