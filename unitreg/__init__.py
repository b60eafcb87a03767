"""Bayesian regression for rates, shares and right-skewed positive amounts."""
