import pytest

from harness import pci, wait_for, xid
from unkillable import held


def test_the_inventory_comes_from_nvidia_smi(node):
    agent = node.start()
    want = {"index": 7, "pci": "0000:e1:00.0", "uuid": "GPU-00000007-0000-0000-0000-000000000007",
            "model": "NVIDIA H100 80GB HBM3", "serial": "1650000000007", "health": "healthy", "in_service": True}
    assert want.items() <= agent.gpu(7).items()
    assert agent.metric("gpuwitness_gpu_info", gpu="7", driver="590.48.01") == 1


@pytest.mark.parametrize("driver", ["535.161.08", "590.48.01"])
def test_a_lost_gpu_goes_missing_alone_and_returns(node, driver):
    node.driver(driver=driver)
    agent = node.start()
    node.driver(driver=driver, lost=[3])
    assert wait_for(lambda: agent.incidents(kind="missing"))[0]["index"] == 3
    assert agent.out_of_service() == [pci(3)]
    node.driver(driver=driver)
    wait_for(lambda: agent.report()["health"] == "healthy")


def test_an_unkillable_child_delays_nothing_and_gets_no_twin(node):
    def whole_queries():
        return [call[0] for call in node.calls() if call[1].startswith("--query-gpu") and "-i" not in call]

    agent = node.start("--probe-timeout", "2s")
    node.driver(hang=[3])
    before = len(whole_queries())
    wait_for(lambda: len(whole_queries()) > before)
    with held(whole_queries()[-1]) as allowed:
        if not allowed:
            pytest.skip("this machine forbids ptrace")
        node.print(xid(3, 119))
        wait_for(agent.incidents)
        agent.observe(3)
        node.driver()
        agent.observe(3)
        assert len(whole_queries()) == before + 1
    wait_for(lambda: len(whole_queries()) > before + 1)
