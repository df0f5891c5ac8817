"""Background tasks and threads, and the CPU time that they take."""
