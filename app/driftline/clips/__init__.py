"""Cuts a few seconds of video around each camera's events, and stores them."""
