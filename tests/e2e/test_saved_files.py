"""Files as people save them. Logs in every form are in test_scan.py."""
import json
import re

import pytest

from harness import ROOT, gpuwitness, replace, xid

FORMS = {
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom-crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no-final-newline": lambda text: text.rstrip("\n"),
    "blank-lines": lambda text: "\n" + text.replace("\n", " \n\n"),
    "tab-after-colon": lambda text: re.sub(r'(?m)^(\s*[\w"-]+): ', "\\1:\t", text),
    "tab-indent": lambda text: re.sub(r"(?m)^ +", "\t", text),
    "upper-keys": lambda text: re.sub(r'(?m)(^\s*|[{,]\s*")([a-z_-]+)(?="?:)', lambda key: key[0].upper(), text),
    "upper": str.upper,
}
# Where the result cannot be the same, the words that name the cause.
CAUSES = {("config", "tab-indent"): "indented with a tab", ("policy", "tab-indent"): "indented with a tab",
          ("recording", "upper-keys"): "lower case", ("recording", "upper"): "invalid literal",
          ("log", "upper"): "in capitals"}


def config(node, path):
    return json.loads(node.run("doctor", "--json", "--config", path).stdout or "{}").get("checks")


def policy(node, path):
    return gpuwitness("explain", "13", "--json", "--policy", path).stdout


def profile(node, path):
    done = node.run("doctor", "--json", "--profile", path)
    return sorted({one["evidence"].lower() for one in json.loads(done.stdout)["incidents"]})


def recording(node, path):
    return gpuwitness("diff", "--json", path).stdout


def log(node, path):
    done = gpuwitness("scan", "--json", path)
    return done.returncode, [(one["code"], one["pci"]) for one in json.loads(done.stdout)["findings"]]


FILES = {
    "config": (config, "interval: 30s\nskip-checks:\n  - cpu\n  - memory\n", ["doctor", "--config"], "'off'"),
    "policy": (policy, "xid:\n  13:\n    class: fatal\n    action: reboot\n", ["explain", "13", "--policy"], "fatal"),
    "profile": (profile, (ROOT / "tests/fixtures/profile-1.json").read_text(), [], "gpu_count is 8, not 2"),
    "recording": (recording, (ROOT / "tests/fixtures/recording-1.jsonl").read_text(), ["diff"], "power_limit_watts"),
    "log": (log, f"[  1.000000] Linux version 6.1.0\n[ 99.000000] {xid(1, 119)}\n", ["scan"], "119"),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_form_gives_the_same_result_or_names_the_cause(node, kind):
    read, text, argv, shows = FILES[kind]
    path = node.folder / "file"
    replace(path, text)
    want = read(node, path)
    assert shows in str(want)
    for form, save in FORMS.items():
        replace(path, save(text))
        if cause := CAUSES.get((kind, form)):
            done = gpuwitness(*argv, path)
            assert done.returncode in (3, 64) and cause in done.stderr, form
        else:
            assert read(node, path) == want, form


@pytest.mark.parametrize("kind", ["config", "policy", "recording", "log"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_an_encoding_that_is_not_read_is_refused_with_the_next_step(tmp_path, kind, encoding):
    _, text, argv, _ = FILES[kind]
    replace(tmp_path / "file", text.encode(encoding))
    done = gpuwitness(*argv, tmp_path / "file")
    assert done.returncode in (3, 64) and "save it as UTF-8" in done.stderr


def test_a_legacy_encoding_is_refused_with_its_line(tmp_path):
    replace(tmp_path / "policy", "xid:\n  # 显存错误\n  13:\n    class: fatal\n".encode("gbk"))
    done = gpuwitness("explain", "13", "--policy", tmp_path / "policy")
    assert done.returncode == 64 and "line 2 is not UTF-8 text; save the file as UTF-8" in done.stderr


@pytest.mark.parametrize("first, appended", [("utf-8", "utf-16-le"), ("utf-8", "utf-16"), ("utf-8", "utf-16-be"),
                                             ("utf-16", "utf-8"), ("utf-16", "utf-16-be")])
@pytest.mark.parametrize("padding", ["", " "])
def test_a_log_that_changes_its_encoding_is_never_healthy(tmp_path, first, appended, padding):
    quiet = "[  1.000000] eth0: link up\n" * 1000
    replace(tmp_path / "log", quiet.encode(first) + f"[ 99.000000] {xid(1, 119)}{padding}\n".encode(appended))
    done = gpuwitness("scan", tmp_path / "log")
    assert done.returncode == 3 and "UTF-16" in done.stderr and "as UTF-8" in done.stderr


def test_zeros_tables_and_chinese_are_no_other_encoding(tmp_path):
    line = f"[  1.000000] eth0: link up {'═╦' * 20} {'…' * 30} 显卡驱动加载完成没有错误一切正常显卡驱动加载完成没有错误\n"
    for saved in (line.encode() + bytes(5000) + line.encode(), line.encode("utf-16"),
                  (line * 9).encode() + "Boot Manager".encode("utf-16-le") + b"\n"):
        replace(tmp_path / "log", saved)
        assert gpuwitness("scan", tmp_path / "log").returncode == 0
