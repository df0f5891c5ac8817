"""The scheduler driven by a virtual clock."""
