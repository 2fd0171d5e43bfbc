"""Plumbing that knows nothing of Boltzmann machines."""
