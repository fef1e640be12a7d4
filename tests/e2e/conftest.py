import pytest

from browser import Browser
from harness import SHARED, Node
from scene import scene, shared  # noqa: F401 (fixtures)


def shared_files(pattern):
    """Test parameters for published data. Without that folder there are none, and the test is skipped."""
    return [pytest.param(path, id=path.stem) for path in sorted((SHARED / "data").glob(pattern))]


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


@pytest.fixture
def browser():
    one = Browser()
    yield one
    complaints = one.complaints()
    one.close()
    assert complaints == []


def pytest_collection_modifyitems(items):
    """The stories on VictoriaMetrics wait for minutes. They start early, and far enough apart to get two workers."""
    for number, story in enumerate([item for item in items if item.name.endswith("[victoria-metrics]")]):
        items.remove(story)
        items.insert(number * len(items) // 6, story)
