"""What to learn, and when a new model has earned its place."""
