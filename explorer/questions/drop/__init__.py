"""What a step saves without some `tests`, and which of them then run nowhere."""
