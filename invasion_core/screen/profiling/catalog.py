"""The name, family and definition of every feature. Profiles and the docs are both laid out from here."""

from typing import NamedTuple

CLASSES = ("spherical", "branched")
POPULATIONS = ("all", *CLASSES)
STATISTICS = ("mean", "sd")
STAINS = {"body": "colony channel", "dna": "nuclei channel"}

SPECTRUM_BANDS = ((2, 2), (3, 3), (4, 4), (5, 8), (9, 16), (17, 32), (33, 128))
ZERNIKE_ORDER = 8
# Order 0 is the same for every object, once it is divided by the area.
ZERNIKE_INDICES = tuple((n, m) for n in range(2, ZERNIKE_ORDER + 1) for m in range(n % 2, n + 1, 2))
HU_DEGREES = (1, 2, 2, 2, 4, 3, 4)
WAVELET_LEVELS = 3
GREY_LEVELS = 16
PAIR_DISTANCE = 2


class Feature(NamedTuple):
    name: str
    family: str
    definition: str
    length_power: int = 0
    """1 for a length, 2 for an area: the power of the pixel size that scales it."""


def band_name(first: int, last: int) -> str:
    return f"spectrum_{first}" if first == last else f"spectrum_{first}_{last}"


def _per_stain(family: str, definitions: dict[str, str]) -> list[Feature]:
    return [
        Feature(f"{stain}_{name}", family, f"{definition}, in the {channel}")
        for stain, channel in STAINS.items()
        for name, definition in definitions.items()
    ]


_HU = {
    f"hu_{number}": f"Hu's invariant {number}"
    + (", without its sign" if number == 7 else "")
    + (f", to the power 1/{degree}" if degree > 1 else "")
    for number, degree in enumerate(HU_DEGREES, 1)
}

OBJECT_FEATURES = (
    Feature("area", "Morphology", "Pixels in the colony", 2),
    Feature("perimeter", "Morphology", "Crofton's estimate from four directions, with the edges of holes", 1),
    Feature("diameter", "Morphology", "Diameter of the circle of equal area", 1),
    Feature("major_axis", "Morphology", "Long axis of the ellipse with the same second moments", 1),
    Feature("minor_axis", "Morphology", "Short axis of that ellipse", 1),
    Feature("feret_diameter", "Morphology", "Greatest distance between two corners of the outline", 1),
    Feature("inscribed_radius", "Morphology", "Greatest distance from a colony pixel to a pixel outside", 1),
    Feature("convex_area", "Morphology", "Area of the outline's convex hull", 2),
    Feature("solidity", "Morphology", "Area over convex area"),
    Feature("circularity", "Morphology", "4 pi area over squared perimeter"),
    Feature("eccentricity", "Morphology", "Eccentricity of the ellipse"),
    Feature("aspect_ratio", "Morphology", "Major axis over minor axis"),
    Feature("radial_variation", "Morphology", "Coefficient of variation of edge pixels' distances to the centroid"),
    Feature("spectral_power", "Invasion spectrum", "The invasion score of the outline, at 256 points"),
    *(
        Feature(
            band_name(first, last),
            "Invasion spectrum",
            f"The part of the score at frequency {first}" + (f" to {last}" if last > first else ""),
        )
        for first, last in SPECTRUM_BANDS
    ),
    Feature("skeleton_length", "Topology", "Length of the skeleton, with diagonal steps counted as root 2", 1),
    Feature("skeleton_reach", "Topology", "Skeleton length over the diameter of the inscribed circle"),
    Feature("endpoints", "Topology", "Free ends of the skeleton"),
    Feature("junctions", "Topology", "Places where three or more branches meet"),
    Feature("branches", "Topology", "Stretches of skeleton between ends and junctions"),
    Feature("loops", "Topology", "Holes that the colony encloses"),
    Feature("branch_length", "Topology", "Skeleton length over branches, or 0 without a branch", 1),
    Feature("branch_thickness", "Topology", "Mean over the skeleton of 2d - 1, where d is the distance to outside", 1),
    Feature("nuclei", "Nuclei", "Nuclei that lie at least half inside the colony"),
    Feature("nuclei_density", "Nuclei", "Those nuclei per unit of colony area", -2),
    Feature("nuclei_coverage", "Nuclei", "Share of the colony's pixels that belong to any nucleus"),
    Feature("nucleus_area", "Nuclei", "Mean area of the colony's nuclei", 2),
    Feature("nucleus_eccentricity", "Nuclei", "Mean eccentricity of the colony's nuclei"),
    Feature("nucleus_intensity", "Nuclei", "Mean over the colony's nuclei of their mean intensity"),
    *_per_stain(
        "Intensity",
        {
            "mean": "Mean intensity",
            "sd": "Standard deviation of intensity",
            "min": "Least intensity",
            "q25": "Lower quartile of intensity",
            "median": "Median intensity",
            "q75": "Upper quartile of intensity",
            "max": "Greatest intensity",
            "total": "Sum of intensity",
            "edge_mean": "Mean intensity of the edge pixels",
            "displacement": "Distance from the centroid to the centre of intensity, over the diameter",
        },
    ),
    *(Feature(name, "Moments", f"{definition}, of the mask") for name, definition in _HU.items()),
    *_per_stain("Moments", {name: f"{definition}, weighted by intensity" for name, definition in _HU.items()}),
    *(
        Feature(f"zernike_{n}_{m}", "Moments", f"Magnitude of the mask's Zernike moment of order {n}, repetition {m}")
        for n, m in ZERNIKE_INDICES
    ),
    *_per_stain(
        "Wavelets",
        {
            f"wavelet_{level}_{name}": f"Root mean square of Haar level {level} {details} details"
            for level in range(1, WAVELET_LEVELS + 1)
            for name, details in (("axial", "horizontal and vertical"), ("diagonal", "diagonal"))
        },
    ),
    *_per_stain(
        "Co-occurrence",
        {
            "contrast": "Mean squared difference of paired grey levels",
            "correlation": "Correlation of paired grey levels",
            "homogeneity": "Mean of 1 / (1 + squared difference)",
            "uniformity": "Angular second moment: the sum of squared pair frequencies",
            "entropy": "Entropy of the pair frequencies, in nats",
        },
    ),
)

WELL_FEATURES = (
    *(Feature(f"{name}_count", "Well", f"Colonies per site: {name}") for name in POPULATIONS),
    *(Feature(f"{name}_coverage", "Well", f"Share of the image that colonies cover: {name}") for name in POPULATIONS),
    Feature("branched_fraction", "Well", "Share of the colonies that are branched"),
    Feature("branched_area_fraction", "Well", "Share of the colonies' area that is in branched ones"),
    Feature("weighted_spectral_power", "Well", "Mean invasion score, with each colony weighted by its area"),
    Feature("nuclei_count", "Well", "Nuclei per site, in colonies or not"),
    Feature("free_nuclei_fraction", "Well", "Share of the nuclei that are in no colony"),
)

OBJECT_NAMES = tuple(feature.name for feature in OBJECT_FEATURES)
PROFILE_NAMES = (
    *(feature.name for feature in WELL_FEATURES),
    *(f"{group}_{name}_{statistic}" for group in POPULATIONS for name in OBJECT_NAMES for statistic in STATISTICS),
)
