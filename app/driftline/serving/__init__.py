"""Models that clients call by name. Their requests go through the cameras' scheduler."""
