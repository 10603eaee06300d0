"""The cached tables of the parser."""

from pathlib import Path

import lark
import pytest

from qsl.language.grammar import grammar

FILES = sorted((Path(__file__).parents[3] / "programs").rglob("*.qsl"))


def parsed(parser):
    trees = [parser.parse(path.read_text(), "file") for path in FILES]
    return trees, [
        (node.meta.start_pos, node.meta.end_pos) for tree in trees for node in tree.iter_subtrees()
    ]


@pytest.fixture
def uncached(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return grammar.__wrapped__


def test_cached_tables_parse_as_fresh_ones_do(uncached, monkeypatch):
    fresh = parsed(uncached())
    monkeypatch.setattr(lark.Lark, "__init__", None)  # so they cannot be built again
    assert FILES
    assert parsed(uncached()) == fresh


def test_damaged_tables_are_built_again(uncached, tmp_path):
    fresh = parsed(uncached())
    (stored,) = (tmp_path / "qsl").iterdir()
    stored.write_bytes(stored.read_bytes().replace(b"implies", b"imploes"))
    assert parsed(uncached()) == fresh
