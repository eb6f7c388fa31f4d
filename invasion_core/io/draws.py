"""Posterior draws as a netCDF file in ArviZ's layout."""

from typing import TYPE_CHECKING, Any

import numpy as np

from invasion_core import __version__
from invasion_core.errors import require

if TYPE_CHECKING:
    from invasion_core.growth import GrowthFit


def require_netcdf() -> Any:
    return require("netCDF4", "growth")


def draws_netcdf(result: "GrowthFit") -> bytes:
    """The content of a file for `arviz.from_netcdf`: the posterior, new studies drawn from it, and the readings."""
    posterior, check, curves = result.posterior, result.predictive, result.curves
    chains, length = posterior.draws["noise_sd"].shape
    axes = {"chain": np.arange(chains), "draw": np.arange(length)}
    readings = {"reading": np.arange(len(check.observed))}
    variables = {name: ((*axes, *posterior.labels.get(name, ())[:1]), draws) for name, draws in posterior.draws.items()}
    labels = {axis: np.array(names, object) for axis, names in posterior.labels.values()}
    known = {
        "time": curves.time,
        "id": np.array(curves.unit_names, object)[curves.unit],
        "treatment": np.array(curves.arms, object)[curves.arm],
    }
    file = require_netcdf().Dataset("draws.nc", "w", memory=0)
    _add_group(file, "posterior", axes | labels, variables)
    file["posterior"].setncatts({"inference_library": "invasion-core", "inference_library_version": __version__})
    replicated = {"log10_y": ((*axes, "reading"), check.replicated.astype(np.float32))}
    _add_group(file, "posterior_predictive", axes | {"draw": check.draws} | readings, replicated)
    _add_group(file, "observed_data", readings, {"log10_y": ("reading", check.observed)})
    _add_group(file, "constant_data", readings, {name: ("reading", values) for name, values in known.items()})
    return bytes(file.close())


def _add_group(file: Any, title: str, axes: dict[str, Any], variables: dict[str, Any]) -> None:
    """`variables` holds the names of each one's axes, and its values."""
    group = file.createGroup(title)
    for name, labels in axes.items():
        group.createDimension(name, len(labels))
    for name, (own, values) in ({name: (name, labels) for name, labels in axes.items()} | variables).items():
        group.createVariable(name, str if values.dtype == object else values.dtype, own)[:] = values
