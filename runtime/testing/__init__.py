"""Unit tests that are written in ACL, for `acl test` and for pytest."""
