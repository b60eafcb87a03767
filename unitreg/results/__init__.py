"""Summaries, predictions, residuals, cross-validation and saved fits."""
