"""Carries out what the scheduler decides: workers, shared models, memory and GPUs."""
