"""Raises events from what the cameras see, and stores them."""
