"""Mixtures with known answers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from invasion_core.deconvolution.matrices import MOST_ENTRIES, MOST_POPULATIONS, MOST_SAMPLES, NamedMatrix
from invasion_core.deconvolution.solution import Matrix
from invasion_core.errors import ParameterError, whole_number
from invasion_core.tables.results import result_table
from invasion_core.values.arrays import from_strings

_BLOCK_ENTRIES = 2**18


@dataclass(frozen=True)
class Simulation:
    bulk: pa.Table
    modules: dict[str, list[str]]
    samples: pa.Table
    """The sample sheet: consecutive samples are a patient's primary and metastasis."""
    fractions: pa.Table
    profiles: pa.Table


def simulate(
    k: int = 3,
    *,
    samples: int = 100,
    modules: int = 64,
    module_size: int = 32,
    contrast: float = 2.5,
    concentration: float = 1.0,
    noise: float = 0.1,
    spikes: float = 4.0,
    missing: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Mix k populations whose genes move together in modules.

    Parameters
    ----------
    contrast : the standard deviation, in log2, of a module's level between populations
    concentration : of the Dirichlet fractions. At 1 they fill the simplex; at 4 no sample is nearly pure
    noise : the standard deviation, in log2, of multiplicative noise
    spikes : s in the heavy-tailed additive noise +-2^N(0, s); 0 for none
    missing : the share of entries to blank
    """
    k, samples = whole_number("k", k, 1, MOST_POPULATIONS), whole_number("samples", samples, 2, MOST_SAMPLES)
    modules, module_size = whole_number("modules", modules, 2), whole_number("module_size", module_size, 1)
    shape = (modules * module_size, samples)
    if shape[0] * (samples + 1) > MOST_ENTRIES:
        raise ParameterError(f"{shape[0]:,} genes by {samples:,} samples is over the limit of {MOST_ENTRIES:,} entries")
    for name, value, least, most in (
        ("contrast", contrast, 0, 10),
        ("concentration", concentration, 0.01, 1000),
        ("noise", noise, 0, 10),
        ("spikes", spikes, 0, 10),
        ("missing", missing, 0, 0.9),
    ):
        if not least <= value <= most:
            raise ParameterError(f"`{name}` must be from {least} to {most}, not {value!r}")
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    levels = np.repeat(rng.normal(6, contrast, (modules, k)), module_size, axis=0)
    profiles = np.exp2(levels + rng.normal(0, contrast / 5, levels.shape))
    fractions = rng.dirichlet(np.full(k, concentration), samples)
    # Stored by column, as Arrow holds it, and filled block by block, so that there is only ever one matrix.
    bulk, step = np.empty(shape, order="F"), _BLOCK_ENTRIES // samples
    streams = [rng, *rng.spawn((shape[0] - 1) // step)]
    for index, stream in enumerate(streams):
        rows = slice(index * step, (index + 1) * step)
        bulk[rows] = _measured(profiles[rows] @ fractions.T, noise, spikes, missing, stream)
    genes = [f"gene{number}" for number in range(1, shape[0] + 1)]
    gene_names = from_strings(genes)
    patients = [f"pt{index // 2 + 1:02}" for index in range(samples)]
    sites = [("primary", "metastasis")[index % 2] for index in range(samples)]
    names = [f"{patient}_{site[0].upper()}" for patient, site in zip(patients, sites, strict=True)]
    order, populations = np.argsort(-fractions.mean(axis=0)), [f"C{number}" for number in range(1, k + 1)]
    return Simulation(
        NamedMatrix(bulk, "gene", gene_names, names).table(),
        {f"module{index + 1}": genes[index * module_size : (index + 1) * module_size] for index in range(modules)},
        result_table({"sample": names, "patient": patients, "site": sites}),
        NamedMatrix(fractions[:, order], "sample", from_strings(names), populations).table(),
        NamedMatrix(profiles[:, order], "gene", gene_names, populations).table(),
    )


def _measured(exact: Matrix, noise: float, spikes: float, missing: float, rng: np.random.Generator) -> Matrix:
    values = exact * np.exp2(rng.normal(0, noise, exact.shape))
    if spikes:
        signs = 2 * rng.integers(2, size=exact.shape, dtype=np.int32) - 1
        values += signs * np.exp2(rng.normal(0, spikes, exact.shape))
    if missing:
        values[rng.random(exact.shape) < missing] = np.nan
    return np.maximum(values, 0)
