"""The larger benchmarks' commands, which `bench` registers."""
