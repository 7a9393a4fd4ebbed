"""A folder for each CI service, and what they share."""
