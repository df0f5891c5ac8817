"""The engine: the scheduler driven by the real clock, with real workers."""
