"""Where results and measurements leave the process."""
