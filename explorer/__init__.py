"""What a CI change will do to wall time, machine time and the bill."""
