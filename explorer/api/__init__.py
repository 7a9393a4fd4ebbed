"""The questions, each taken from the store through the model to a result."""
