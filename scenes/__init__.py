"""Scenes with a known truth, for both the tests and the benchmarks. It imports neither."""
