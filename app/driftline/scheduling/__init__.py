"""What runs when: a state machine that is handed the time."""
