"""Put each of a step's tests on a shard. Saved as .json, it is the pytest plugin's plan."""
