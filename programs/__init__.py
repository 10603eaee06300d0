"""Robot libraries in ACL, the standard relations in QSL, and examples."""
