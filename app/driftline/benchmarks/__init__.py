"""Measurements, each reported with its method and hardware."""
