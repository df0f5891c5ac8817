"""`driftline bench capacity`: the most cameras on a machine, and what each frame costs."""
