"""Fingerprints as one would write them with scikit-learn: a sample, a search over k, then every row."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score


def coordinates(spectra):
    return np.sqrt(spectra / spectra.sum(axis=1, keepdims=True))


def sample(count):
    return np.random.default_rng(0).choice(count, min(count, 4000), replace=False)


def fit(spectra):
    points = coordinates(spectra[sample(len(spectra))])
    fits = [KMeans(k, n_init=6, random_state=0).fit(points) for k in range(2, 7)]
    return max(fits, key=lambda fit: silhouette_score(points[:1000], fit.labels_[:1000]))


def cluster(spectra):
    return fit(spectra).predict(coordinates(spectra))


def describe(spectra, labels):
    """Each cluster's mean spectrum and its members from the most typical on, and the silhouette."""
    rows = sample(len(spectra))
    points, labels = coordinates(spectra[rows]), labels[rows]
    members = [labels == each for each in np.unique(labels)]
    typical = [rows[own][np.square(points[own] - points[own].mean(axis=0)).sum(axis=1).argsort()] for own in members]
    means = np.array([np.square(points[own]).mean(axis=0) for own in members])
    return means, typical, silhouette_score(points[:1000], labels[:1000])
