"""The benchmarks. Each takes a `Lab` and gives tables of times."""
