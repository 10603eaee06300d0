"""The standard relations, installed inside qsl so that reading them imports nothing of acl."""
