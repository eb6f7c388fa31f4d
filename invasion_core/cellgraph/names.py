"""The 20 metrics, in the order of Table 3 of McKeen-Polizzotti et al. (2011)."""

METRICS = (
    "average_degree",
    "clustering_coefficient_c",
    "clustering_coefficient_d",
    "clustering_coefficient_e",
    "average_eccentricity",
    "diameter",
    "radius",
    "average_path_length",
    "hop_plot_exponent",
    "giant_component_ratio",
    "connected_components",
    "average_component_size",
    "percent_isolated_points",
    "percent_end_points",
    "central_points",
    "percent_central_points",
    "edge_length_mean",
    "edge_length_sd",
    "edge_length_skewness",
    "edge_length_kurtosis",
)
COUNTS = frozenset({"diameter", "radius", "connected_components", "central_points"})

MIXING_SCORE = "mixing_score"
PAIR_MEASURES = ("enrichment", "mixing")
"""A pair of cell types has a column for each, such as `mixing:alpha:beta`."""


def is_mixing(column: str) -> bool:
    """Only these measures of cell types compare between samples. Enrichment grows with the number of cells."""
    return column == MIXING_SCORE or (column.count(":") >= 2 and column.startswith("mixing:"))
