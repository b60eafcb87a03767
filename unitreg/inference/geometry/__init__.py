"""Coordinates in which the posterior is near a standard normal."""
