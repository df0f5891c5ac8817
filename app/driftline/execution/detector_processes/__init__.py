"""General detectors in processes of their own, which share one copy of the weights."""
