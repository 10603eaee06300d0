"""The episodes of a training, kept in a folder so that none is run twice."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acl.learn.control.experience import Episode
from acl.learn.model_files import digest
from qsl.errors import Error
from qsl.outputs import replace_file

VERSION = 1


@dataclass(frozen=True)
class EpisodeFolder:
    """An episode is found only by the same program, in the same scene, under the same `conditions`."""

    path: Path
    conditions: str

    def digest(self, text: str) -> str:
        return digest([self.conditions, text])

    def _file(self, program: str, scene: int) -> Path:
        return self.path / f"{scene}-{self.digest(program)}.npz"

    def get(self, program: str, scene: int) -> Episode | None:
        file = self._file(program, scene)
        if not file.exists():
            return None
        try:
            with np.load(file, allow_pickle=False) as stored:
                facts = json.loads(str(stored["facts"]))
                if facts["version"] > VERSION:
                    raise Error(f"{file} has version {facts['version']}; upgrade acl-qsl to read it")
                readings = dict(zip(facts["sensors"], stored["readings"], strict=True))
                return Episode(
                    readings, stored["commands"], facts["outcome"], facts["holds"], facts["stopped"]
                )
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise Error(f"{file} is damaged; delete it, and that episode will be run again") from None

    def put(self, program: str, scene: int, episode: Episode) -> None:
        facts = {
            "version": VERSION,
            "sensors": list(episode.readings),
            "outcome": episode.outcome,
            "holds": episode.holds,
            "stopped": episode.was_stopped,
            "program": program,
        }
        content = io.BytesIO()
        readings = np.array(list(episode.readings.values()))
        np.savez_compressed(content, facts=json.dumps(facts), readings=readings, commands=episode.commands)
        self.path.mkdir(parents=True, exist_ok=True)
        replace_file(self._file(program, scene), content.getvalue())
