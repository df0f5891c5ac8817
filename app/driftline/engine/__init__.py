"""A running site: wiring, admission and upkeep."""
