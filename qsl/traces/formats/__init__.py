"""Reading logs from files and data frames."""
