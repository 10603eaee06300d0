"""What earlier versions left in the folders of `acl explore` and `acl train`."""

from pathlib import Path

import numpy as np

from acl.learn import ActivityNote, ActivityNotes, read_model
from runtime.trials.episodes import EpisodeFolder

HERE = Path(__file__).parent


def test_activities_of_version_1_are_read():
    notes = read_model(HERE / "explored-version1" / "activities.json", ActivityNotes)
    assert notes.activities == {"nudge": ActivityNote(ends_itself=True, file="../nudge.acl")}


def test_an_episode_of_version_1_is_found_and_read():
    episode = EpisodeFolder(HERE / "episodes-version1", "conditions").get("(wait 1)", 7)
    np.testing.assert_equal(episode.readings, {"x": [0, 0.5], "v": [np.nan, 2]})
    assert episode.commands.tolist() == [[1], [-1]]
    assert (episode.outcome, episode.holds, episode.was_stopped) == ("timeout", False, True)
