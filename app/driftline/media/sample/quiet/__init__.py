"""`sample:quiet`: a small car park with foliage in the wind, and rare visitors."""
