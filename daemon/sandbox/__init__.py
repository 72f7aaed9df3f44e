"""A local cluster of real programs, shared by the demo, the tests and the benchmarks."""
