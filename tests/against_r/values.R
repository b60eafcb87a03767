# Each function turns a fit into the figures that cases.toml pins, with the parameters as unitreg defines them.
# The table is `d`. Errors are from the observed information, which of these tools only survreg gives exactly.
# For the others it is the Hessian of R's own density at the tool's estimate.
suppressMessages({library(betareg); library(survival); library(gamlss); library(statmod)})

# `logged` are the places of constant shapes, which are fitted as logarithms and reported as themselves.
figures <- function(loglik, estimate, covariance, logged, mean, q90, residual, exact = TRUE) {
  se <- sqrt(diag(covariance))
  estimate[logged] <- exp(estimate[logged])
  se[logged] <- se[logged] * estimate[logged]
  usable <- which(rep_len(exact, nrow(d)))  # elsewhere a residual is random
  rows <- usable[round(seq(1, length(usable), length.out = 3))]
  list(loglik = loglik, estimate = estimate, se = se, rows = rows - 1,
       mean = mean[rows], q90 = q90[rows], residual = residual[rows])
}

# Differences are taken in units of a rough standard error, so that no step leaves the parameter space.
observed <- function(loglik, at, unit) {
  solve(-numDeriv::hessian(function(u) loglik(at + unit * u), 0 * at, method.args = list(eps = 0.1))) * outer(unit, unit)
}

from_betareg <- function(fit) {
  w <- if (is.null(weights(fit))) 1 else weights(fit)  # betareg scales its residuals by their roots
  loglik <- function(p) {
    k <- seq_along(coef(fit, "mean")); offset <- if (is.null(fit$offset$mean)) 0 else fit$offset$mean
    mu <- fit$link$mean$linkinv(drop(model.matrix(fit, "mean") %*% p[k]) + offset)
    phi <- exp(drop(model.matrix(fit, "precision") %*% p[-k]))
    sum(w * dbetar(fit$y, mu, phi, log = TRUE))
  }
  constant <- length(coef(fit, "precision")) == 1
  figures(fit$loglik, coef(fit), observed(loglik, coef(fit), sqrt(diag(vcov(fit))) / 10), if (constant) length(coef(fit)),
          predict(fit), predict(fit, type = "quantile", at = 0.9), residuals(fit, "quantile") / sqrt(w))
}

from_survreg <- function(fit, y, exact) {
  figures(fit$loglik[2], c(coef(fit), log(fit$scale)), vcov(fit), length(coef(fit)) + 1,
          exp(fit$linear.predictors + fit$scale^2 / 2), qlnorm(0.9, fit$linear.predictors, fit$scale),
          (log(y) - fit$linear.predictors) / fit$scale, exact)
}

# glm's weights are precisions, so rows are repeated instead.
from_glm <- function(formula, family, times = 1, ...) {
  index <- rep(seq_len(nrow(d)), times = rep_len(times, nrow(d)))
  fit <- glm(formula, family, d[index, ], control = glm.control(1e-15, 1000), ...)
  X <- model.matrix(fit); k <- ncol(X); offset <- if (is.null(fit$offset)) 0 else fit$offset
  gamma <- family$family == "Gamma"
  shape <- if (gamma) MASS::gamma.shape(fit, it.lim = 100, eps.max = 1e-12)$alpha else nrow(X) / deviance(fit)
  law <- function(kind, x, p, ...) {
    mu <- family$linkinv(drop(X %*% p[1:k]) + offset); s <- exp(p[k + 1])
    if (gamma) get(paste0(kind, "gamma"))(x, s, s / mu, ...) else get(paste0(kind, "invgauss"))(x, mu, s, ...)
  }
  loglik <- function(p) sum(law("d", fit$y, p, log = TRUE))
  at <- c(coef(fit), log(shape)); own <- !duplicated(index)
  figures(loglik(at), at, observed(loglik, at, c(sqrt(diag(vcov(fit))) / 10, 0.1)), k + 1,
          fitted(fit)[own], law("q", 0.9, at)[own], qnorm(law("p", fit$y, at))[own])
}

# Residuals come from the cdf, because residuals() of a BEOI fit applies the factor 1 - nu twice.
# `shape` turns sigma's coefficients into those of the logarithm of unitreg's shape.
from_gamlss <- function(fit, shape = identity) {
  name <- fit$family[1]; parts <- fit$parameters
  part <- factor(rep(parts, sapply(parts, function(p) length(coef(fit, p)))), parts)
  law <- function(kind, x, p, ...) {
    values <- Map(function(what, b) make.link.gamlss(fit[[paste0(what, ".link")]])$linkinv(
      drop(fit[[paste0(what, ".x")]] %*% b)), parts, split(p, part))
    do.call(paste0(kind, name), c(list(x), values, list(...)))
  }
  at <- unlist(lapply(parts, function(p) coef(fit, p)))
  unit <- unlist(lapply(parts, function(p) 1 / sqrt(colSums(fit[[paste0(p, ".x")]]^2))))
  covariance <- observed(function(p) sum(law("d", fit$y, p, log = TRUE)), at, unit)
  ours <- function(p) replace(p, part == "sigma", shape(p[part == "sigma"]))
  J <- numDeriv::jacobian(ours, at)
  mean <- switch(name, BEINF = meanBEINF(fit), BEOI = meanBEOI(fit), (1 - fitted(fit, "nu")) * fitted(fit))
  figures(logLik(fit), ours(at), J %*% covariance %*% t(J), if (sum(part == "sigma") == 1) which(part == "sigma"),
          mean, law("q", rep(0.9, nrow(d)), at), qnorm(law("p", fit$y, at)),
          fit$y > 0 & (fit$y < 1 | startsWith(name, "ZA")))
}
tight <- gamlss.control(c.crit = 1e-11, n.cyc = 500, trace = FALSE)

# For families that no package here fits: optim on `density(y, mu, shapes)`, then quadrature and a root search.
from_density <- function(formula, density, inverse_link, start, upper, cdf = NULL) {
  X <- model.matrix(formula, d); y <- model.response(model.frame(formula, d)); k <- ncol(X)
  mu <- function(p) inverse_link(drop(X %*% p[1:k]))
  loglik <- function(p) sum(log(density(y, mu(p), exp(p[-(1:k)]))))
  at <- start
  for (method in rep(c("Nelder-Mead", "BFGS"), 3))
    at <- suppressWarnings(optim(at, loglik, function(p) numDeriv::grad(loglik, p), method = method,
                                 control = list(fnscale = -1, reltol = 1e-15, maxit = 5000))$par)
  shapes <- exp(at[-(1:k)])
  if (is.null(cdf)) cdf <- function(y, mu, shapes) integrate(density, 0, y, mu, shapes, rel.tol = 1e-10)$value
  rows <- round(seq(1, nrow(d), length.out = 3))
  each <- function(f) replace(y, rows, mapply(f, y[rows], mu(at)[rows]))
  figures(loglik(at), at, observed(loglik, at, rep(0.01, length(at))), (k + 1):length(at),
          each(function(y, m) integrate(function(x) if (upper == 1) 1 - cdf(x, m, shapes) else x * density(x, m, shapes),
                                        0, min(upper, 2000 * m), rel.tol = 1e-10)$value),
          each(function(y, m) uniroot(function(x) cdf(x, m, shapes) - 0.9, c(m / 2, min(20 * m, upper - 1e-9)), tol = 1e-13)$root),
          each(function(y, m) qnorm(cdf(y, m, shapes))))
}

# A quantile family from its textbook cdf in y, mu, theta and tau. R differentiates it for the density.
from_cdf <- function(formula, tau, cdf) {
  as_function <- function(e) function(y, mu, theta) eval(e, list(y = y, mu = mu, theta = theta, tau = tau, z = qnorm(tau),
                                                                 z_half = qnorm(tau / 2), z_folded = qnorm((1 + tau) / 2)))
  y <- model.response(model.frame(formula, d))
  start <- c(lm.fit(model.matrix(formula, d), qlogis(y))$coefficients, 0)
  from_density(formula, as_function(D(substitute(cdf), "y")), plogis, start, 1, as_function(substitute(cdf)))
}
