"""Logs and traces: reading files, matching names, holding samples."""
