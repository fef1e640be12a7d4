import pytest

from harness import Node


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.driver()  # ends any stand-in that still hangs
    node.stop()
