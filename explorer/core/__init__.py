"""What every layer shares: errors, durations, names, frame shapes, estimates and scenarios."""
