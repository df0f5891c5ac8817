"""A frame's way through one camera's models, from its reader to its result."""
