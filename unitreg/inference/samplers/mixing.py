"""Rank-normalised R-hat and effective sample sizes (Vehtari and others, 2021), equal to ArviZ's.

ArviZ takes a second to import and works on one quantity at a time, either of which costs more than a small fit.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from unitreg.threads import on_threads

_TAILS = (0.11, 0.89)  # ArviZ's default
_FEW_LAGS = 16
_AT_ONCE = 4  # quantities, so that the allocator reuses the temporaries


def diagnose(draws: np.ndarray) -> dict[str, np.ndarray]:
    """The diagnostics of each quantity in `draws` (chain, draw, quantity)."""
    blocks = np.split(np.moveaxis(draws, -1, 0), range(_AT_ONCE, draws.shape[-1], _AT_ONCE))
    found = np.hstack(on_threads(lambda block: _diagnose(np.ascontiguousarray(block)), blocks, len(blocks) > 16))
    return dict(zip(("ess_bulk", "ess_tail", "r_hat"), found, strict=True))


@np.errstate(all="ignore")
def ess_of_mean(draws: np.ndarray) -> np.ndarray:
    return _ess(_split(np.moveaxis(draws, -1, 0)))


@np.errstate(all="ignore")
def _diagnose(draws: np.ndarray) -> np.ndarray:
    scores, ordered = _normal_scores(draws)
    positions = (ordered.shape[1] - 1) * np.array([0.5, *_TAILS])
    below, above = ordered[:, positions.astype(int)], ordered[:, np.ceil(positions).astype(int)]
    median, *tails = np.where(below == above, below, below * (1 - positions % 1) + above * (positions % 1)).T[
        ..., None, None
    ]
    sizes = _ess(_split(np.array([scores, *(draws <= tail for tail in tails)])))
    r_hat = _r_hat(_split(np.array([scores, _normal_scores(np.abs(draws - median))[0]]))).max(axis=0)
    found = np.array([sizes[0], sizes[1:].min(axis=0), r_hat if draws.shape[1] > 1 else r_hat * np.nan])
    return np.where(np.isnan(ordered[:, -1]) | (draws.shape[2] < 4), np.nan, found)


def _normal_scores(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each quantity's ranks as normal quantiles, with ties averaged, and its draws in order."""
    count, size = len(draws), draws[0].size
    order = (np.argsort(draws.reshape(count, size)) + size * np.arange(count)[:, None]).ravel()
    ordered = draws.ravel()[order]
    new = np.append(True, ordered[1:] != ordered[:-1])
    new[::size] = True
    starts = np.flatnonzero(new)
    ties = np.diff(starts, append=draws.size)
    scores = np.empty(draws.size)
    scores[order] = np.repeat(_scores_by_half_rank(size)[2 * (starts % size) + ties - 1], ties)
    return scores.reshape(draws.shape), ordered.reshape(count, size)


@lru_cache(1)
def _scores_by_half_rank(size: int) -> np.ndarray:
    return ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., draws.shape[-1] - half :]], axis=-2)


def _r_hat(draws: np.ndarray) -> np.ndarray:
    between, within = draws.mean(axis=-1).var(axis=-1, ddof=1), draws.var(axis=-1, ddof=1).mean(axis=-1)
    return np.sqrt(between / within + 1 - 1 / draws.shape[-1])


def _ess(draws: np.ndarray, lags: int = _FEW_LAGS) -> np.ndarray:
    """By Geyer's initial monotone sequence of sums of pairs of autocorrelations, which as a rule ends within `lags`."""
    chains, length = draws.shape[-2:]
    means, total, lags = draws.mean(axis=-1, keepdims=True), chains * length, min(lags, length)
    if lags == _FEW_LAGS:
        centred = draws - means
        covariances = np.stack([np.vecdot(centred[..., k:], centred[..., : length - k]) for k in range(lags)], -1)
        covariances = covariances.sum(axis=-2) / total
    else:
        power = np.abs(np.fft.rfft(draws - means, padded := 1 << (2 * length - 1).bit_length())) ** 2
        covariances = np.fft.irfft(power.sum(axis=-2), padded)[..., :length] / total
    variance = covariances[..., :1] + means.var(axis=-2, ddof=1)
    rho = 1 - (covariances[..., :1] * length / (length - 1) - covariances) / variance
    rho[..., 0] = 1
    count = max(min(length - 1, lags) // 2, 1)
    even, pairs = rho[..., : 2 * count : 2], rho[..., : 2 * count].reshape(*rho.shape[:-1], count, 2).sum(axis=-1)
    last = np.argmax((pairs <= 0) | (np.arange(count) == count - 1), axis=-1, keepdims=True)
    if lags < length and (pairs > 0).all(axis=-1).any():
        return _ess(draws, length)
    time = 2 * np.minimum.accumulate(pairs, axis=-1).sum(axis=-1, where=np.arange(count) < last) - 1
    time += np.take_along_axis(np.where(pairs >= 0, even, even.clip(0)), last, axis=-1)[..., 0]
    return np.where(variance[..., 0] > 0, total / np.maximum(time, 1 / np.log10(total)), total)
