"""Trying an action with many parameters, and keeping the trials to learn from."""

from runtime.trials.campaign import Campaign
from runtime.trials.designs import Bootstrapped, Design, OnGrid, Randomly
from runtime.trials.folder import Entry, Settings, TrialFolder
from runtime.trials.trials import Trial, Trials, digest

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
