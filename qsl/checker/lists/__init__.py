"""Quantifiers over lists: their bodies run on flat entries, which are then reduced row by row."""

from qsl.checker.lists.context import Lists

__all__ = ["Lists"]
