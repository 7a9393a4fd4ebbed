"""The source paths whose change sets off the most spend."""
