"""How code runs: compilation, its cache, vectors, threads and processes."""
