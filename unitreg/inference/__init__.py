"""The mode, NUTS, the Laplace approximation and maximum likelihood."""

from unitreg.inference.mle import maximise, maximise_many
from unitreg.inference.outcomes import Draws, Optimum
from unitreg.inference.prior_draws import log_prior, sample_prior
from unitreg.inference.profile import profile_interval, profile_loglik
from unitreg.inference.sampling import sample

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
