"""Models: loading, running, profiling and training them."""
