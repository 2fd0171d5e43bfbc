"""Estimators for scikit-learn's pipelines and searches. This module needs scikit-learn."""

from keras_rbm.sklearn.imputer import RBMImputer
from keras_rbm.sklearn.supervised import DBNClassifier, DBNRegressor
from keras_rbm.sklearn.transformer import BernoulliRBM, RBMTransformer

__all__ = ["BernoulliRBM", "DBNClassifier", "DBNRegressor", "RBMImputer", "RBMTransformer"]
