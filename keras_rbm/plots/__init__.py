"""Pictures of a model. Each function draws on the axes `ax`, or on a new figure, and returns them.

Rows that are images, grey or colour, are drawn as tiles. Flat rows are drawn as the lines of a
matrix, unless `shape` says what image they hold. This module needs matplotlib.
"""

from keras_rbm.plots.curves import learning_curves, weight_uncertainty
from keras_rbm.plots.images import filters, reconstructions, samples

__all__ = ["filters", "learning_curves", "reconstructions", "samples", "weight_uncertainty"]
