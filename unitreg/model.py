"""The front door: a model from a formula and a table, and the ways to fit it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from unitreg import inference, results, sampling
from unitreg.errors import DataWarning, ModelError, checked_seed, require_choice, warn
from unitreg.formulas.lookalikes import warn_of_lookalikes
from unitreg.regression import Prior, specify
from unitreg.regression.specification import at_quantile, warn_of_offset
from unitreg.tables.sources import Table

if TYPE_CHECKING:
    import pymc
    import xarray


class _Priors(dict[str, str]):
    def __repr__(self) -> str:
        return "\n".join(f"{label} ~ {prior}" for label, prior in self.items())


class Model:
    """A regression for a response in (0, 1), within known bounds, or above 0.

    The table is checked and copied at once, so a mistake is reported here and later changes to it do no harm.

    Parameters
    ----------
    formula
        Such as ``"y ~ x + log(z) + (1|g)"``. A list adds sub-models, as in ``["y ~ x", "theta ~ z"]``;
        ``"y ~ x | z"`` is short for one on the family's second parameter.
    data
        A pandas, polars or Arrow table, a dict of columns, or the path of a CSV, TSV, xlsx or Parquet file.
        Rows with a missing value in a column that the model uses are dropped, with a warning.
    family
        Such as ``"qlep"``, ``"beta"``, ``"wig"`` or ``"lognormal"``. There is no default, because the choice matters.
    tau
        For a quantile family, the quantile that the formula describes. The median unless given.
    link
        The link of ``mu``. The default is logit for (0, 1) families, and log for positive ones.
    shapes
        For wig: ``"relative"`` (``theta`` and ``p``), under which the response scales with ``mu``, or the paper's
        ``"constant"`` (``lam`` and ``gamma``). The default is the form whose shapes a sub-model or prior names, and
        otherwise relative under the log link and constant under the others.
    priors
        By summary label, such as ``{"x": "Normal(0, 1)", "theta": ur.Prior("Gamma", alpha=2, beta=0.5)}``.
        Coefficients are on the link scale, for the raw columns; other parameters on their natural scale.
    bounds
        The response's range, such as ``(0, 100)``. Results come back in its units.
    inflated
        True gives a point mass to each bound that occurs in the data. Unless it has a sub-model, ``zero ~`` or
        ``one ~``, a mass takes the main formula's terms, or is constant if it has under 10 rows. ``"ordered"`` takes
        the masses from cut points on ``mu``'s predictor instead.
    weights
        A column of frequency weights.
    censored
        ``{"left": "below_limit"}``, ``{"right": "alive"}`` or both: for each side, a boolean or 0/1 column that marks
        its censored rows. Or the name of one column of "none", "left" and "right".

    Raises
    ------
    DataError, ModelError
        With the column, the rows and the remedy.
    """

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Table,
        family: str,
        *,
        tau: float | None = None,
        link: str | None = None,
        shapes: str | None = None,
        priors: Mapping[str, Prior | str] | None = None,
        bounds: tuple[float, float] | None = None,
        inflated: bool | str = False,
        weights: str | None = None,
        censored: str | Mapping[str, str] | None = None,
    ) -> None:
        self.regression = specify(
            formula,
            data,
            family,
            tau=tau,
            link=link,
            shapes=shapes,
            priors=priors,
            bounds=bounds,
            inflated=inflated,
            weights=weights,
            censored=censored,
        )
        self._given_priors = dict(priors or {})
        design = self.regression.design
        warn_of_lookalikes(design.recipe.levels)
        warn_of_offset(self.regression)
        if design.n_dropped:
            warn(
                f"Dropped {design.n_dropped:,} row{'s' * (design.n_dropped > 1)} with missing values; "
                f"{len(design):,} remain.",
                DataWarning,
            )

    def __repr__(self) -> str:
        design, likelihood = self.regression.design, self.regression.likelihood
        tau = "" if likelihood.tau is None else f", tau={likelihood.tau:g}"
        return (
            f"<Model {'; '.join(design.recipe.formulas)}: family={likelihood.family.name}{tau}, "
            f"link={likelihood.link.name}, {len(design):,} rows>"
        )

    @property
    def priors(self) -> dict[str, str]:
        """Every prior, the user's and the defaults, by summary label."""
        return _Priors({label: str(placed) for label, placed in self.regression.priors.items()})

    def fit(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        progress: bool = True,
        method: str = "nuts",
        backend: str = "native",
        exact: bool = False,
    ) -> results.BayesFit:
        """Sample the posterior. There is nothing to tune: the sampler takes more care when its checks fail.

        Parameters
        ----------
        draws
            Per chain, after warm-up.
        chains
            They run in parallel threads.
        seed
            The same seed gives the same draws on the same machine, whatever the number of cores.
        progress
            Show a bar, in a terminal or notebook, when sampling takes a while.
        method
            ``"nuts"``, or ``"laplace"``: the normal approximation at the mode, corrected by Pareto-smoothed
            importance sampling. That is faster on large data, and is refused where it cannot be trusted.
        backend
            ``"native"``, our own machine code, or ``"pymc"``: the same posterior through `to_pymc`, more slowly.
            That takes over by itself, with a `BackendWarning`, where the first cannot run.
        exact
            On many rows a polynomial stands in for their log-likelihood, and a few quadrature points for the draws
            of a prediction, wherever checks show the error to be far below the Monte Carlo error. True rules both out.

        Warns
        -----
        ConvergenceWarning
            R-hat is above 1.01, an effective sample size is below 400, or draws diverged.
        FitWarning
            The family does not fit the quantile asked for, or the data cannot separate some terms.
        """
        sample = partial(sampling.sample, draws=draws, chains=chains, seed=seed, progress=progress, backend=backend)
        fit = results.BayesFit(self.regression, sample(self.regression, method=method, exact=exact))
        fit.warn()
        return fit

    def fit_mle(self) -> results.MLFit:
        """Fit by maximum likelihood, which ignores the priors.

        Standard errors come from the observed information. An optimum at a boundary, or a failed search, is
        reported as that and has none. Group effects and penalised smooths need `fit`.
        """
        fit = results.MLFit(self.regression, inference.maximise(self.regression))
        fit.warn()
        return fit

    def fit_quantiles(
        self,
        taus: Iterable[float],
        *,
        method: str = "nuts",
        constant_shape: bool = False,
        draws: int = 1000,
        chains: int = 4,
        seed: int | None = None,
        progress: bool = True,
        backend: str = "native",
        exact: bool = False,
    ) -> results.QuantilePaths:
        """One fit for each quantile, to see how the coefficients change between the tails.

        For the quantiles themselves, ``fit.predict(q=[...])`` from one fit is simpler and never crosses.

        Parameters
        ----------
        taus
            The quantiles.
        method
            ``"nuts"``, ``"laplace"`` or ``"mle"``.
        constant_shape
            With a constant shape the paths cannot show that an effect differs between the tails. So, unless
            this is True or the model has its own sub-model for it, ``theta`` gets the same terms as ``mu``.
        draws, chains, seed, progress, backend, exact
            As in `fit`.
        """
        require_choice("method", method, ("nuts", "laplace", "mle"))
        levels = list(taus) if isinstance(taus, Iterable) else []
        if method == "mle" and (draws, chains, seed, backend) != (1000, 4, None, "native"):
            raise ModelError("method='mle' takes no draws, chains, seed or backend.")
        sample = partial(sampling.sample, draws=draws, chains=chains, seed=seed, progress=progress, backend=backend)
        if not levels or None in levels:
            raise ModelError(f"taus must be a list of quantiles, such as [0.1, 0.5, 0.9], not {taus!r}.")
        regressions = [at_quantile(self.regression, tau, self._given_priors, constant_shape) for tau in levels]
        by_tau: dict[float, results.Fit] = {}
        for tau, regression in sorted(dict(zip(map(float, levels), regressions, strict=True)).items()):
            if method == "mle":
                by_tau[tau] = results.MLFit(regression, inference.maximise(regression))
            else:
                by_tau[tau] = results.BayesFit(regression, sample(regression, method=method, exact=exact))
        paths = results.QuantilePaths(by_tau)
        paths.warn()
        return paths

    def sample_prior(self, draws: int = 1000, seed: int | None = None) -> "xarray.DataTree":
        """Draws from the prior and the prior predictive distribution, as the DataTree that ArviZ takes."""
        seed = checked_seed(seed)
        return results.prior_tree(self.regression, sampling.sample_prior(self.regression, draws, seed), seed)

    def to_pymc(self) -> "pymc.Model":
        """The same posterior as a PyMC model, to extend or to sample with any of PyMC's samplers."""
        from unitreg.inference.geometry.whitened import whiten
        from unitreg.pymc_model.model import build_pymc_model

        return build_pymc_model(whiten(self.regression, native=False).geometry)

    def from_pymc(self, idata: "xarray.DataTree") -> results.BayesFit:
        """A fit, with all its methods, from any sampler's draws of `to_pymc()`.

        Cross-validation refits this model by NUTS, without anything that was added to it in PyMC.

        Raises
        ------
        DataError
            If the draws are of other variables or other data, or if a term was added to a predictor.
        """
        from unitreg.pymc_model.draws import as_draws, require_same_model

        draws = as_draws(self.regression, idata, "external", seed=0)
        require_same_model(self.regression, idata, draws.values)
        fit = results.BayesFit(self.regression, draws)
        fit.warn()
        return fit
