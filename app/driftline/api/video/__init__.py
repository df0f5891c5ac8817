"""Live pictures for browsers, and pictures from them."""
