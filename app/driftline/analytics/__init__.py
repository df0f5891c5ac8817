"""Tracks, and what is decided along them."""
