"""The `acl` and `qsl` commands."""
