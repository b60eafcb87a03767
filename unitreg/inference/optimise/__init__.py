"""Newton's method, for the posterior's mode, the likelihood's maximum and its profiles."""
