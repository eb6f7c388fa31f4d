"""Fingerprints as one would write them with scikit-learn: a sample, a search over k, then every row."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score


def cluster(spectra):
    points = np.sqrt(spectra / spectra.sum(axis=1, keepdims=True))
    sample = points[np.random.default_rng(0).permutation(len(points))[:4000]]
    fits = [KMeans(k, n_init=6, random_state=0).fit(sample) for k in range(2, 7)]
    return max(fits, key=lambda fit: silhouette_score(sample[:1000], fit.labels_[:1000])).predict(points)
