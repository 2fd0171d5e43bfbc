"""Choosing an RBM's settings by held-out likelihood."""
