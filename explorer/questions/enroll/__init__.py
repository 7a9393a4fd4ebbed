"""What vLLM's automatic sharding would make of `steps`, or of all that would gain."""
