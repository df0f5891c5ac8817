"""Trainers. Each works in steps that are short enough to fit between frames."""
