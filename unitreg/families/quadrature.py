"""Rules for integrating quantile functions over (0, 1)."""

import numpy as np
from scipy.special import expit


def tanh_sinh(t: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Logits of the nodes, and the weights, for a grid `t`. Up to |t| = 3 leaves out 4e-14 of (0, 1)."""
    logits = np.pi * np.sinh(t)
    return logits, step * np.pi * np.cosh(t) * expit(logits) * expit(-logits)
