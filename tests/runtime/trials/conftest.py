import pytest

from runtime.drivers import BUILT_IN

TASK = """
parameter top_speed in [1, 5]
parameter seconds in [0.1, 0.5]
formula stop = eventually(@end weak_next(false))
formula near = always(position < 1.5)
predict travel = position at stop.end
rule far: travel > goal ~> top_speed' < top_speed
rule short: travel < goal ~> top_speed' > top_speed
"""
PROGRAM = "(define-control-program (roll seconds top-speed) (race (drive top-speed) (wait seconds)))"


@pytest.fixture
def babble(bench, cli, monkeypatch):
    """Runs acl babble on a simulated cart, in a folder that has its task."""
    monkeypatch.setitem(BUILT_IN, "cart", "tests.runtime.carts:Cart")
    (bench.folder / "roll.qsl").write_text(TASK)
    (bench.folder / "roll.acl").write_text(PROGRAM)
    return lambda *options: cli("acl", "babble", "roll.qsl", "roll.acl", "--robot", "cart", *options)
