"""The built-in camera: a drawn road, or a quiet car park, with exact truth."""
