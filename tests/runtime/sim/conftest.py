from itertools import count

import pytest


@pytest.fixture
def world(tmp_path):
    """world(text) writes a world file and gives its path."""
    numbers = count()

    def write(text=""):
        path = tmp_path / f"world{next(numbers)}.toml"
        path.write_text(text)
        return path

    return write
