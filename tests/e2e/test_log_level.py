"""--log-level debug says what was run and asked, and holds no secret."""
import pytest

from fleet import Gateway, free_port
from harness import PROGRAM, Service, clean_environment, gpuwitness, wait_for
from kube import ApiServer

DEBUG = "gpuwitness: debug: "


def debug_lines(text, about):
    return [line for line in text.splitlines() if line.startswith(DEBUG) and about in line]


@pytest.mark.parametrize("argv", [["scan"], ["doctor"], ["snapshot"], ["profile"], ["record", "-", "--for", "1ms"]])
def test_a_command_names_each_call_of_nvidia_smi(node, argv):
    done = node.run(*argv, "--log-level", "debug")
    assert done.returncode == 0 and debug_lines(done.stderr, "--query-gpu=") and DEBUG not in done.stdout


def test_the_flag_outranks_the_variable_which_outranks_the_file(node):
    def logs_debug(*flags):
        return DEBUG in node.run("snapshot", *flags).stderr
    config = node.folder / "config.yaml"
    config.write_text("log-level: debug\n")
    assert not logs_debug() and logs_debug("--config", config)
    node.env["GPUWITNESS_LOG_LEVEL"] = "info"
    assert not logs_debug("--config", config) and logs_debug("--log-level", "debug")


def test_a_wrong_level_is_refused():
    done = gpuwitness("snapshot", "--log-level", "debgu")
    assert done.returncode == 64 and "did you mean 'debug'" in done.stderr


def test_the_agent(node):
    (node.folder / "token").write_text("s3cret-token\n")
    node.env["GPUWITNESS_LOG_LEVEL"] = "debug"
    agent = node.start("--token-file", node.folder / "token",
                       "--notify", f"webhook=http://127.0.0.1:{free_port()}/s3cret")
    assert agent.ask("drill", "--gpu", "0").returncode == 0
    wait_for(lambda: agent.report()["channels"][0]["failures"])
    said = agent.output.read_text()
    assert debug_lines(said, "--query-gpu=") and "s3cret" not in said


def test_the_gateway(keep, tmp_path):
    gateway = keep(Gateway(tmp_path, "--log-level", "debug", "--prometheus", f"http://127.0.0.1:{free_port()}"))
    gateway.request("/api/v1/fleet")
    wait_for(lambda: debug_lines(gateway.output.read_text(), "Prometheus"))


def test_the_controller(keep, tmp_path):
    api = keep(ApiServer(tmp_path))
    controller = Service([PROGRAM, "remediate", *api.flags, "--listen", "127.0.0.1:0", "--log-level", "debug"],
                         tmp_path, clean_environment())
    try:
        wait_for(lambda: debug_lines(controller.output.read_text(), "/api/v1/nodes"))
    finally:
        controller.stop()
