"""Who is asked what, and what becomes of their answers."""
