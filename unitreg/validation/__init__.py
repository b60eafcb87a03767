"""How well a regression fits: scores, cross-validation, tests and checks."""
