import pytest

from runtime import drivers
from runtime.process import workers


@pytest.fixture(scope="package")
def crane():
    """Makes `--robot crane` known, though only to this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(drivers.BUILT_IN, "crane", "tests.acl.learn.operators.crane:Crane")
        patch.setattr(workers.Workers, "local_count", lambda *_: 1)
        yield
