"""Import files and folders, all or none. The keywords fill in what a file does not say."""
