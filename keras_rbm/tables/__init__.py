"""Tables: their files, their columns' types, and their levels. This module needs pandas."""

from keras_rbm.tables.files import read

__all__ = ["read"]
