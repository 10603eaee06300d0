"""What writes ACL: operator models, forward models and planners."""
