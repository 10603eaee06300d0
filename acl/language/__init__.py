"""ACL as written: its syntax, parser, formatter and definitions."""
