"""Logs that are text: CSV and its relatives, and JSON lines."""
