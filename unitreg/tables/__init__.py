"""Frames and files in, typed columns out."""
