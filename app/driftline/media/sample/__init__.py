"""The built-in camera: a drawn road with exact truth."""
