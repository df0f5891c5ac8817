"""`driftline bench quiet`: cameras on which little happens."""
