"""One module a format or service. Each turns what it reads into batches for the store."""
