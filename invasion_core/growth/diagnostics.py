"""Rank-normalised split R-hat and effective sample sizes, after Vehtari et al. (2021)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from invasion_core.values.arrays import Floats


class Convergence(NamedTuple):
    r_hat: float
    ess_bulk: float
    ess_tail: float


def convergence(draws: Floats) -> Convergence:
    """Of one quantity, with shape (chains, draws)."""
    half = draws.shape[1] // 2
    split = np.vstack([draws[:, :half], draws[:, -half:]])
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95])
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
    tail = min(_effective_size((split <= bound).astype(np.float64)) for bound in (low, high))
    return Convergence(max(_r_hat(bulk), _r_hat(folded)), _effective_size(bulk), tail)


def _normal_scores(chains: Floats) -> Floats:
    # scipy.stats is slow to import, and only a Bayesian fit needs it.
    from scipy.stats import rankdata

    ranks = rankdata(chains).reshape(chains.shape)
    return ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))


def _r_hat(chains: Floats) -> float:
    n, within = chains.shape[1], chains.var(axis=1, ddof=1).mean()
    return float(np.sqrt((n - 1) / n + chains.mean(axis=1).var(ddof=1) / within)) if within else np.inf


def _effective_size(chains: Floats) -> float:
    n, means = chains.shape[1], chains.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(chains - means, 2 * n)
    covariance = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0))[:n] / n
    total = covariance[0] + means.var(ddof=1)
    if not total:
        return 0.0
    correlation = 1 - (covariance[0] * n / (n - 1) - covariance) / total
    correlation[0] = 1
    # Geyer's initial monotone sequence.
    pairs = correlation[: (n - 1) // 2 * 2].reshape(-1, 2).sum(axis=1)
    stop = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else len(pairs) - 1
    time = -1 + 2 * np.minimum.accumulate(pairs[:stop]).sum() + max(correlation[2 * stop], 0)
    return float(chains.size / max(time, 1 / np.log10(chains.size)))
