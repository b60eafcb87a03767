"""A regression as a PyMC model, and PyMC's draws as ours."""
