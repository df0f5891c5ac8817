"""Engines in processes of this machine, as `--engines N` asks for."""
