import pytest

from harness import Node


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.driver()  # ends any stand-in that still hangs
    node.stop()


@pytest.fixture
def keep():
    """Closes what it is given at the end of the test, and checks that no chat service was offended."""
    things = []
    yield lambda thing: things.append(thing) or thing
    for thing in reversed(things):
        thing.close()
    assert [violation for thing in things for violation in getattr(thing, "violations", [])] == []
