"""One site on several machines: an engine on each Ray node, and a head that places cameras."""
