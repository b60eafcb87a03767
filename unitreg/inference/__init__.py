"""The mode, NUTS, the Laplace approximation and maximum likelihood."""

from unitreg.inference.optimise.mle import maximise, maximise_many
from unitreg.inference.optimise.profile import profile_interval, profile_loglik
from unitreg.inference.outcomes import Draws, Optimum
from unitreg.inference.samplers.prior_draws import log_prior, sample_prior
from unitreg.inference.samplers.sampling import sample

__all__ = [
    "Draws",
    "Optimum",
    "log_prior",
    "maximise",
    "maximise_many",
    "profile_interval",
    "profile_loglik",
    "sample",
    "sample_prior",
]
