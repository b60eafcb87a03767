"""The mode, NUTS, the Laplace approximation and maximum likelihood."""

from unitreg.inference.optimise.mle import maximise, maximise_many
from unitreg.inference.optimise.profile import profile_interval, profile_loglik
from unitreg.inference.outcomes import Draws, Optimum
from unitreg.inference.prior_density import log_prior

__all__ = ["Draws", "Optimum", "log_prior", "maximise", "maximise_many", "profile_interval", "profile_loglik"]
