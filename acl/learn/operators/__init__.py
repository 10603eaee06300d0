"""Operator models learned from experience, and the planner that writes ACL with them."""
