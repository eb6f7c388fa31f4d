"""Ellipses, Hu's invariants and Zernike magnitudes, all from one set of complex moments."""

from math import factorial

import numpy as np
from numpy.typing import NDArray

from invasion_core.runtime.jit import kernel
from invasion_core.screen.profiling.catalog import HU_DEGREES, ZERNIKE_INDICES, ZERNIKE_ORDER
from invasion_core.screen.profiling.regions import Regions, ratio
from invasion_core.values.arrays import Floats

Complex = NDArray[np.complex128]


class RegionMoments:
    """Sums of w |z|^2k z^m over each object, where z is a pixel's place from the centroid and w has mean 1."""

    def __init__(self, regions: Regions, weights: Floats | None = None, order: int = 3) -> None:
        if weights is None:
            weights = np.ones(len(regions.index))
        else:
            # An object with no light at all counts as evenly lit.
            weights = ratio(weights, regions.mean(weights).take(regions.owner), 1.0)
        self.area = regions.area
        self.centre = regions.mean(regions.x * weights) + 1j * regions.mean(regions.y * weights)
        self.places = regions.x + 1j * regions.y - self.centre.take(regions.owner)
        self.sums = _power_sums(self.places, weights, regions.offsets, order)

    def ellipse(self) -> dict[str, Floats]:
        """Pixels count as unit squares, so that a line one pixel wide has a width."""
        spread, stretch = self.sums[:, 1, 0].real / self.area + 1 / 6, np.abs(self.sums[:, 0, 2]) / self.area
        major, minor = np.sqrt(8 * (spread + stretch)), np.sqrt(8 * (spread - stretch))
        eccentricity = np.sqrt(2 * stretch / (spread + stretch))
        return {"major_axis": major, "minor_axis": minor, "eccentricity": eccentricity, "aspect_ratio": major / minor}

    def hu(self) -> dict[str, Floats]:
        """Roots bring the seven to one scale; otherwise a single colony would decide a well's mean."""
        second, third = self.area**2.0, self.area**2.5
        c11, c20 = self.sums[:, 1, 0].real / second, self.sums[:, 0, 2] / second
        c21, c30 = self.sums[:, 1, 1] / third, self.sums[:, 0, 3] / third
        skew = c30 * c21.conj() ** 3
        invariants = (
            c11,
            abs(c20) ** 2,
            abs(c30) ** 2,
            abs(c21) ** 2,
            skew.real,
            (c20 * c21.conj() ** 2).real,
            abs(skew.imag),
        )
        return {
            f"hu_{number}": np.sign(value) * abs(value) ** (1 / degree)
            for number, (value, degree) in enumerate(zip(invariants, HU_DEGREES, strict=True), 1)
        }

    def zernike(self, radius: Floats) -> dict[str, Floats]:
        """Magnitudes over discs of this radius, divided by the area. Needs sums of order `ZERNIKE_ORDER`."""
        assert self.sums.shape[2] > ZERNIKE_ORDER
        features = {}
        for n, m in ZERNIKE_INDICES:
            half = (n - m) // 2
            total = np.zeros(len(radius), np.complex128)
            for s in range(half + 1):
                weight = (-1) ** s * factorial(n - s) / (factorial(s) * factorial(half + m - s) * factorial(half - s))
                total += weight * self.sums[:, half - s, m] / radius ** (n - 2 * s)
            features[f"zernike_{n}_{m}"] = (n + 1) / np.pi * abs(total) / self.area
        return features


@kernel
def _power_sums(places: Complex, weights: Floats, offsets: NDArray[np.intp], order: int) -> Complex:
    sums = np.zeros((len(offsets) - 1, order // 2 + 1, order + 1), np.complex128)
    for row in range(len(sums)):
        for pixel in range(offsets[row], offsets[row + 1]):
            z, radial = places[pixel], weights[pixel]
            for k in range(order // 2 + 1):
                term = complex(radial, 0.0)
                for m in range(order - 2 * k + 1):
                    sums[row, k, m] += term
                    term *= z
                radial *= z.real * z.real + z.imag * z.imag
    return sums
