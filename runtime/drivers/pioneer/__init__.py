"""The Pioneer mobile robot."""
