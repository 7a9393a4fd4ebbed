"""Pure functions on frozen values. Nothing here knows of SQL, files, clocks or charts."""
