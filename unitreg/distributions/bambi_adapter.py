"""A family as Bambi wants it."""

from typing import TYPE_CHECKING

from unitreg.distributions.forms import TAU, regression_form
from unitreg.errors import ModelError, require_choice
from unitreg.families import LINKS, NUMPY, get_family

if TYPE_CHECKING:
    from bambi import Family


def bambi_family(name: str, *, tau: float | None = None, link: str | None = None) -> "Family":
    """One of unitreg's families, for ``bambi.Model(..., family=...)``.

    Parameters
    ----------
    name : str
        The family, such as "qlep" or "wig".
    tau : float, optional
        The quantile that the formula models, 0.5 unless given. For quantile families only.
    link : str, optional
        The link for `mu`. The default is the family's own, except that "log" replaces a link that needs a
        positive linear predictor, which Bambi does not enforce. The shapes have a log link.

    Returns
    -------
    bambi.Family
        Its shapes have log-normal default priors. Those of `lam` and `gamma` suit a response of order one.
        Fit QLEP with ``init="adapt_diag"``: from a jittered start a chain can stick in its lower tail.
    """
    family = get_family(name)
    if family.has_tau:
        level = TAU.checked(TAU.default if tau is None else tau)
        if level.ndim:
            raise ModelError("tau must be one number: a Bambi model describes one quantile.")
        tau = float(level)
    elif tau is not None:
        raise ModelError(f"The {name} family has no tau: its mu is the {family.location}.")
    if link is None:
        link = next(choice for choice in family.links if not LINKS[choice].positive)
    require_choice(f"link for the {name} family", link, family.links)
    try:
        import bambi
    except ImportError as error:
        raise ImportError("bambi_family needs Bambi: pip install 'unitreg[bambi]'") from error
    from unitreg.distributions.pymc_adapter import distribution_class
    from unitreg.families.symbolic import PYTENSOR

    form, chosen = regression_form(family, tau), LINKS[link]
    names = [parameter.name for parameter in form.parameters]
    # Bambi holds a likelihood that is named like one of its own to that one's parameters.
    likelihood = bambi.Likelihood(f"unitreg.{form.title}", names, parent="mu", dist=distribution_class(form))
    mu_link = bambi.Link(
        link,
        link=chosen.forward,
        linkinv=lambda eta: chosen.inverse(NUMPY, eta).value,
        linkinv_backend=lambda eta: chosen.inverse(PYTENSOR, eta).value,
    )
    result = bambi.Family(f"unitreg.{name}", likelihood, dict.fromkeys(names, "log") | {"mu": mu_link})
    # Narrower than unitreg's own: PyMC starts at the prior's mean, which a wide log-normal puts far out.
    result.set_default_priors(
        {shape.name: bambi.Prior("LogNormal", mu=shape.centre, sigma=1.0) for shape in family.shapes}
    )
    return result
