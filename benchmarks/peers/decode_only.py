"""The floor for `batch`: import Numba and PyArrow, load one cached kernel, and decode a file if given one."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pyarrow.parquet as pq


@numba.njit(cache=True, nogil=True)
def first(values):
    return values[0]


def decode(path, metadata, groups, use_threads):
    file = pq.ParquetFile(path, metadata=metadata, pre_buffer=False, buffer_size=2**20)
    group = metadata.row_group(groups[0])
    values_per_row = max(group.column(i).num_values for i in range(group.num_columns)) / group.num_rows
    rows = int(250_000 / values_per_row)
    return sum(batch.num_rows for batch in file.iter_batches(rows, groups, use_threads=use_threads))


first(np.zeros(1))
for path in sys.argv[1:]:
    metadata, cores = pq.read_metadata(path), numba.config.NUMBA_NUM_THREADS
    shares = [share.tolist() for share in np.array_split(range(metadata.num_row_groups), 8 * cores) if len(share)]
    with ThreadPoolExecutor(cores) as pool:
        jobs = [pool.submit(decode, path, metadata, share, len(shares) < cores) for share in shares]
    print(sum(job.result() for job in jobs))
