import json
import os
import pty
import re
import subprocess

import pytest

from harness import PROGRAM, clean_environment, gpuwitness, xid


@pytest.mark.parametrize("argv, hint", [
    ([], "Usage"),
    (["stauts"], "did you mean 'status'"),
    (["run", "--intervall", "5s"], "--intervall; did you mean --interval?"),
    (["run", "--timeout=5s"], "did you mean --probe-timeout?"),
    (["run", "--interval", "5"], "--interval cannot be '5': it takes a duration above zero"),
    (["run", "--interval", "5min"], "did you mean '5m'"),
    (["run", "--interval"], "--interval"),
    (["run", "--listen", "9400"], "did you mean '127.0.0.1:9400'"),
    (["run", "--host-root", "/no/such"], "host-root"),
    (["run", "--config", "/no/such"], "cannot read /no/such"),
    (["status", "extra"], "does not expect 'extra'"),
    (["set-healthy", "--gpu", "1", "--gpu", "2"], "--gpu"),
    (["set-healthy", "--gpu", "--all"], "--gpu"),
    (["set-healthy", "xdi"], "did you mean 'xid'"),
    (["drill"], "--gpu"),
    (["explain"], "code"),
    (["explain", "soon"], "not a code"),
])
def test_a_wrong_call_exits_64_with_a_hint(argv, hint):
    done = gpuwitness(*argv)
    assert (done.returncode, done.stdout) == (64, "")
    assert hint in done.stderr


@pytest.mark.parametrize("flag, text, hint", [
    ("--config", "interval: 1s\nstate-dri: /x\n", "line 2: unknown key 'state-dri'; did you mean 'state-dir'?"),
    ("--config", "no-hardware-probe: ture\n", "did you mean 'true'"),
    ("--config", "interval: 1s\ninterval: 2s\n", "line 2: 'interval' is given twice"),
    ("--config", "interval: [1s]\n", "single value"),
    ("--config", "interval = 1s\n", "expected lines such as"),
    ("--config", "# old Mac\rintervall: 1s\r", "line 2: unknown key"),
    ("--config", "```yaml\ninterval: 1s\n```\n", "code fence"),
    ("--config", "interval:\u00a01s\n", "no-break space"),
    ("--config", "a: [\n", "not valid YAML"),
    ("--config", "a: &a [*a]\n", "inside what it names"),
    ("--policy", "xid:\n  63: {class: fatl}\n", "line 2: class cannot be 'fatl'; did you mean 'fatal'?"),
    ("--policy", "xid:\n  63: {acton: reboot}\n", "did you mean 'action'"),
    ("--policy", "xids:\n  63: {class: fatal}\n", "did you mean 'xid'"),
    ("--policy", "xid:\n  63: {repeats: 3}\n", "go together"),
    ("--policy", "xid:\n\t63: {class: fatal}\n", "line 2: it is indented with a tab"),
])
def test_a_wrong_file_is_refused_with_its_line(flag, text, hint, tmp_path):
    (tmp_path / "file").write_text(text)
    done = gpuwitness("scan", flag, tmp_path / "file", "-", input=b"x\n")
    assert done.returncode == 64 and hint in done.stderr and str(tmp_path / "file") in done.stderr


def test_variables_are_checked_but_those_of_kubernetes_pass():
    def scan(**variables):
        return gpuwitness("scan", "-", input=b"[    0.000000] Linux version 6.1\n", env=clean_environment(**variables))
    assert "did you mean GPUWITNESS_INTERVAL?" in scan(GPUWITNESS_INTERVALL="1s").stderr
    assert "GPUWITNESS_INTERVAL cannot be 'soon'" in scan(GPUWITNESS_INTERVAL="soon").stderr
    assert scan(GPUWITNESS_PORT="tcp://192.0.2.1:80", GPUWITNESS_SERVICE_HOST="192.0.2.1").returncode == 0


def test_a_flag_outranks_the_environment_which_outranks_the_file(tmp_path):
    (tmp_path / "config").write_bytes("State_Dir: /from-file\r\nlisten: ':1'".encode("utf-16"))
    variables = {"GPUWITNESS_CONFIG": str(tmp_path / "config")}
    assert "/from-file" in gpuwitness("status", env=clean_environment(**variables)).stderr
    env = clean_environment(GPUWITNESS_STATE_DIR="/from-env", **variables)
    assert "/from-env" in gpuwitness("status", env=env).stderr
    assert "/from-flag" in gpuwitness("status", "--state-dir=/from-flag", env=env).stderr


@pytest.mark.parametrize("argv, want", [
    (["119"], {"kind": "xid", "class": "fatal", "action": "reboot", "known": True}),
    (["Xid", "31"], {"class": "application"}),
    (["20034"], {"kind": "sxid", "class": "fatal"}),
    (["9999"], {"kind": "xid", "class": "warning", "known": False}),
    (["frozen"], {"kind": "frozen", "known": True}),
    (["fell_off_bus"], {"code": None, "action": "reboot"}),
])
def test_explain(argv, want):
    entry = json.loads(gpuwitness("explain", "--json", *argv).stdout)
    assert want.items() <= entry.items()
    assert entry["remedy"] in gpuwitness("explain", *argv).stdout


def on_a_terminal(*argv, **variables):
    ours, theirs = pty.openpty()
    process = subprocess.Popen([PROGRAM, *argv], stdout=theirs, stderr=theirs,
                               env=clean_environment(TERM="xterm", **variables))
    os.close(theirs)
    output = b""
    try:
        while chunk := os.read(ours, 65536):
            output += chunk
    except OSError:
        pass
    os.close(ours)
    process.wait()
    return output.decode()


def test_colour_only_on_a_terminal_that_wants_it():
    assert "\x1b[1;31mfatal" in on_a_terminal("explain", "79")
    assert "\x1b" not in on_a_terminal("explain", "79", NO_COLOR="1") + gpuwitness("explain", "79").stdout


def test_long_input_has_a_progress_bar_on_a_terminal(tmp_path):
    (tmp_path / "log").write_text("routine line\n" * 4_000_000 + xid(1, 79))
    assert "of 52 MB" in on_a_terminal("scan", tmp_path / "log")
    assert gpuwitness("scan", tmp_path / "log").stderr == ""


def test_columns_are_aligned(node):
    node.driver(set={"3": {"name": "Modèle"}})
    rows = [line for line in node.start().ask("status").stdout.splitlines() if "0000:" in line]
    assert len(rows) == 8 and len({row.index("healthy") for row in rows}) == 1


@pytest.mark.parametrize("command, port", [("run", 15133), ("gateway", 15134), ("remediate", 15135)])
def test_the_help_gives_each_commands_own_port(command, port):
    assert re.findall(r"\[127\.0\.0\.1:(\d+)\]", gpuwitness(command, "--help").stdout) == [str(port)]
