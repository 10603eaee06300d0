"""Trying an action with many parameters, and keeping the trials to learn from."""

from runtime.babbling.campaign import Campaign
from runtime.babbling.designs import Bootstrapped, Design, OnGrid, Randomly
from runtime.babbling.folder import Entry, Settings, TrialFolder
from runtime.babbling.trials import Trial, Trials, digest

__all__ = [
    "Bootstrapped",
    "Campaign",
    "Design",
    "Entry",
    "OnGrid",
    "Randomly",
    "Settings",
    "Trial",
    "TrialFolder",
    "Trials",
    "digest",
]
