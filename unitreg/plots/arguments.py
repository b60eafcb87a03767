"""Checks of what the plots are given."""

from collections.abc import Mapping

from unitreg.errors import ModelError, require_choice
from unitreg.results import DistributionFit, Fit, QuantilePaths


def checked_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        hint = " Pick one, as in paths[0.5]." if isinstance(fit, QuantilePaths) else ""
        raise ModelError(
            "This plot takes a fit, from model.fit(), model.fit_mle() or fit_distribution(), "
            f"not a {type(fit).__name__}.{hint}"
        )
    return fit


def named_fits(fits: Fit | Mapping[str, Fit]) -> dict[str, Fit]:
    """One fit or a mapping of them, by the names that a legend gives them."""
    if not (isinstance(fits, Mapping) and fits):
        fit = checked_fit(fits)
        return {fit.name if isinstance(fit, DistributionFit) else fit.regression.likelihood.family.name: fit}
    start = "tau = " if isinstance(fits, QuantilePaths) else ""
    return {f"{start}{name}": checked_fit(fit) for name, fit in fits.items()}


def chosen(what: str, given: str | list[str] | None, choices: list[str]) -> list[str]:
    """One of `choices` or a list of them as a list, and None as all."""
    if given is None:
        return choices
    names = list(given) if isinstance(given, list | tuple) and given else [given]
    for name in names:
        require_choice(what, name, choices)
    return list(map(str, names))
