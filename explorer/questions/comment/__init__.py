"""Put an answer on a pull request, and keep it up to date."""
