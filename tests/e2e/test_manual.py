"""The manual against the program, and what the program tells systemd."""
import re
import socket

import pytest

from harness import ROOT, gpuwitness, replace

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


@pytest.mark.parametrize("topic", ["flags", "metrics", "xids"])
def test_the_references_are_current(topic):
    assert (ROOT / f"docs/reference/{topic}.md").read_text() == gpuwitness("reference", topic).stdout, "run ./dev docs"


def test_every_link_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], page


def test_every_setting_of_the_shipped_configuration_works(node):
    text = re.sub(r"(?m)^#(?=\w)", "", (ROOT / "deploy/systemd/config.yaml").read_text())
    replace(node.folder / "config.yaml", text.replace("/etc/gpuwitness", str(node.folder)))
    replace(node.folder / "slack", "http://127.0.0.1:1/hook\n")
    replace(node.folder / "policy.yaml", "xid: {}\n")
    assert node.start("--config", node.folder / "config.yaml").report()["channels"][0]["name"] == "slack"


def test_systemd_hears_that_it_is_ready_and_alive(node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(30)
        node.env["NOTIFY_SOCKET"] = "@" + manager.getsockname()[1:].decode()
        node.start()
        assert [manager.recv(100) for _ in range(2)] == [b"READY=1\nWATCHDOG=1"] * 2


def test_the_version_names_the_commit():
    commit = "[0-9a-f]{7,}(-dirty)?" if (ROOT / ".git").exists() else r"\w+"
    assert re.fullmatch(rf"gpuwitness [\d.]+ \({commit}\)\n", gpuwitness("--version").stdout)
