"""Draws, by NUTS, by the Laplace approximation or from the prior."""
