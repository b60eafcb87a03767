"""SciPy-style distributions, one class per family and `LEP`: ``ur.stats.QLEP(mu=0.3, theta=2).cdf(0.5)``."""

from unitreg.distributions.forms import FORMS
from unitreg.stats.distribution import Distribution, OrderStatistic
from unitreg.stats.parametric import distribution_class

_CLASSES = {title: distribution_class(form) for title, form in FORMS.items()}
globals().update(_CLASSES)

__all__ = ["Distribution", "OrderStatistic"]
__all__ += sorted(_CLASSES)
