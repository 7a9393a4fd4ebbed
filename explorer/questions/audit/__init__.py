"""Steps and queues that never run, commands switched off, bad timeouts, and enrollment."""
