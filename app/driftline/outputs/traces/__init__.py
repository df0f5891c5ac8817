"""Sampled traces in Triton's JSON form: writing, reading, summarising and exporting them."""
