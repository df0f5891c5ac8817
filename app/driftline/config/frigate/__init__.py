"""Reads the cameras of a Frigate config, and says what it leaves behind."""
