# Rscript point_estimate.R FILE TOOL FAMILY FORMULA REPEATS COEFFICIENT
# Prints the median seconds of a warm fit, and one coefficient with its standard error.
arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[2]
suppressMessages(library(tool, character.only = TRUE))
table <- read.csv(arguments[1], stringsAsFactors = TRUE)
family <- switch(paste(tool, arguments[3]), "glmmTMB beta" = beta_family(), "mgcv beta" = betar(), Gamma(link = "log"))
fitted <- function(model, rows) switch(tool,
  betareg = betareg(model, data = rows),
  glmmTMB = glmmTMB(model, data = rows, family = family),
  mgcv = gam(model, data = rows, family = family, method = "REML"))
model <- as.formula(arguments[4])
invisible(fitted(update(model, . ~ 1), head(table, 200)))
seconds <- numeric(as.integer(arguments[5]))
for (i in seq_along(seconds)) seconds[i] <- system.time(fit <- fitted(model, table))[["elapsed"]]
found <- switch(tool, betareg = coef(summary(fit))$mean, glmmTMB = coef(summary(fit))$cond, mgcv = summary(fit)$p.table)
cat(median(seconds), format(c(logLik(fit), found[arguments[6], 1:2]), digits = 15), "\n")
