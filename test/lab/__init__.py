"""Sealed networks with a real postern in them, for the demo, the tests and the benchmarks."""
