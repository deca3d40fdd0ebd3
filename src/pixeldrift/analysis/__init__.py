"""Analyses that take arrays and tables and return tables. Nothing here imports torch."""
