"""The general detector that labels frames, in a process of its own."""
