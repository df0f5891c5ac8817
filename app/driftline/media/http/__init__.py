"""HTTP sources. httpx makes every request, and FFmpeg only parses what comes back."""
