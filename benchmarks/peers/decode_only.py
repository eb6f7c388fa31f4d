"""The floor for `batch`: import only PyArrow, and decode Parquet files on all cores. Prints the number of rows.

With `--checksums` before the files, it verifies their pages as `batch` does.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq

# Batches of about so many values stay in the processor's cache.
BATCH_VALUES = 250_000
CHECKSUMS = sys.argv[1] == "--checksums"


def decode(path, metadata, index):
    file = pq.ParquetFile(
        path, metadata=metadata, pre_buffer=False, buffer_size=2**16, page_checksum_verification=CHECKSUMS
    )
    group = metadata.row_group(index)
    values_per_row = max(group.column(i).num_values for i in range(group.num_columns)) / group.num_rows
    batches = file.iter_batches(int(BATCH_VALUES / values_per_row), [index], use_threads=False)
    return sum(batch.num_rows for batch in batches)


jobs = []
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    for path in sys.argv[2 if CHECKSUMS else 1 :]:
        metadata = pq.read_metadata(path)
        jobs += [pool.submit(decode, path, metadata, index) for index in range(metadata.num_row_groups)]
print(sum(job.result() for job in jobs))
