# Rscript betareg.R FILE FORMULA REPEATS: prints the median seconds of a warm fit, and its log-likelihood.
suppressMessages(library(betareg))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
model <- as.formula(arguments[2])
invisible(betareg(model, data = table[round(seq(1, nrow(table), length.out = 200)), ]))
seconds <- numeric(as.integer(arguments[3]))
for (i in seq_along(seconds)) seconds[i] <- system.time(fit <- betareg(model, data = table))[["elapsed"]]
cat(median(seconds), format(as.numeric(logLik(fit)), digits = 15), "\n")
