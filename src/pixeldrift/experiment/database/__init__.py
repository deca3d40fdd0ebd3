"""A study's SQLite file: its tables, and the step from each format to the next."""
