"""Posterior draws as a netCDF file in ArviZ's layout."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from invasion_core import __version__
from invasion_core.errors import require

if TYPE_CHECKING:
    from invasion_core.growth import GrowthFit


def require_netcdf() -> Any:
    """xarray, once its writer is known to be there too."""
    require("h5py", "growth")
    require("h5netcdf", "growth")
    return require("xarray", "growth")


def draws_netcdf(result: "GrowthFit") -> bytes:
    """The content of a file for `arviz.from_netcdf`: the posterior, new studies drawn from it, and the readings."""
    xarray = require_netcdf()
    posterior, check, curves = result.posterior, result.predictive, result.curves
    chains, length = posterior.draws["noise_sd"].shape
    axes = {"chain": np.arange(chains), "draw": np.arange(length)}
    readings = {"reading": np.arange(len(check.observed))}
    variables = {name: ((*axes, *posterior.labels.get(name, ())[:1]), draws) for name, draws in posterior.draws.items()}
    maker = {"inference_library": "invasion-core", "inference_library_version": __version__}
    known = {
        "time": curves.time,
        "id": np.array(curves.unit_names, object)[curves.unit],
        "treatment": np.array(curves.arms, object)[curves.arm],
    }
    groups = {
        "posterior": xarray.Dataset(variables, axes | dict(posterior.labels.values()), maker),
        "posterior_predictive": xarray.Dataset(
            {"log10_y": ((*axes, "reading"), check.replicated.astype(np.float32))},
            axes | {"draw": check.draws} | readings,
        ),
        "observed_data": xarray.Dataset({"log10_y": ("reading", check.observed)}, readings),
        "constant_data": xarray.Dataset({name: ("reading", values) for name, values in known.items()}, readings),
    }
    buffer = io.BytesIO()
    xarray.DataTree.from_dict(groups).to_netcdf(buffer, engine="h5netcdf")
    return buffer.getvalue()
