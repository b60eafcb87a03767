"""The kinds of term that a linear predictor is the sum of."""
