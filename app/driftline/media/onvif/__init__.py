"""ONVIF: find the cameras on a network, and ask one for its streams."""
