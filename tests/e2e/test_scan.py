import bz2
import gzip
import io
import json
import lzma
import os
import random
import re
import subprocess
import sys
import tarfile
import zipfile

import pytest

from conftest import shared_files
from harness import ROOT, gpuwitness, pci, xid

ROUTINE = "".join(f"[{i:5}.000000] veth{i:x}: entered promiscuous mode\n" for i in range(1, 2001))
LOG = ROUTINE + "".join(f"[ 3000.{i:06}] {line}\n" for i, line in enumerate([xid(7, 119), xid(7, 119), xid(2, 13)]))
FOUND = {("xid", 119, pci(7)): 2, ("xid", 13, pci(2)): 1}


def scan(*argv, **more):
    done = gpuwitness("scan", "--json", *argv, **more)
    result = json.loads(done.stdout)
    assert done.returncode == {"healthy": 0, "degraded": 1, "unhealthy": 2, "unknown": 3}[result["verdict"]]
    result["counts"] = {(one["kind"], one["code"], one["pci"]): one["count"] for one in result["findings"]}
    result["stderr"] = done.stderr
    return result


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


def tar(**members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def in_members(compress):
    return lambda data: b"".join(compress(data[at:at + 1000]) for at in range(0, len(data), 1000))


FORMS = {
    "plain": lambda data: data,
    "no final newline": lambda data: data[:-1],
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "tabs": lambda data: re.sub(rb"([:,\]]) ", rb"\1\t", data),
    "no-break spaces": lambda data: data.replace(b" ", b"\xc2\xa0"),
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    "joined files with boms": lambda data: b"\xef\xbb\xbf" + data.replace(b"[ 3000.", b"\xef\xbb\xbf[ 3000."),
    "stray bytes": lambda data: data.replace(b"veth1:", b"v\xff\xc3th1:").replace(b"119,", b"119, \xe9"),
    "nul runs": lambda data: data.replace(b"[ 3000.000000]", b"cron[7]: cut" + bytes(300000) + b"[ 3000.000000]"),
    "leading nuls": lambda data: bytes(500000) + data,
    "gzip members": in_members(gzip.compress),
    "xz": lzma.compress,
    "bzip2 members": in_members(bz2.compress),
    "zstd": zstd,
    "zip of gz": lambda data: zipped(log=gzip.compress(data), readme=b"Collected on Monday\n"),
    "tar.gz of gz": lambda data: gzip.compress(tar(log=gzip.compress(data), empty=b"", core=bytes(range(256)))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(form, tmp_path):
    data = FORMS[form](LOG.encode())
    (tmp_path / "log").write_bytes(data)
    for result in (scan(tmp_path / "log"), scan("-", input=data)):
        assert (result["verdict"], result["lines"], result["counts"]) == ("unhealthy", 2003, FOUND)


@pytest.mark.parametrize("case", shared_files("kernel-logs/*.log"))
def test_real_logs(case):
    want = json.loads(case.with_suffix(".json").read_text())
    for result in (scan(case), scan("-", input=in_members(gzip.compress)(case.read_bytes()))):
        assert result["verdict"] == want["verdict"]
        assert set(result["counts"]) == {(one["kind"], one["code"], one["pci"]) for one in want["findings"]}


@pytest.mark.parametrize("shape", ["syslog", "dmesg", "kmsg"])
def test_counts_are_exact(shape):
    made = subprocess.run([sys.executable, ROOT / "tests/tools/make_kernel_log.py", "--megabytes=3", "--xid-every=7",
                           "--format", shape], capture_output=True, check=True)
    want, result = json.loads(made.stderr), scan("-", input=made.stdout)
    assert result["lines"] == want["lines"]
    for code, count in want["by_code"].items():
        assert sum(n for (_, found, _), n in result["counts"].items() if found == int(code)) == count


def test_a_finding_anywhere_in_a_very_long_line_counts_once():
    for lead in [5_000_000, *range(131072 - 4200, 131072 + 100, 257), *range(131072 - 60, 131072, 13)]:
        result = scan("-", input=("x" * lead + xid(1, 79) + "y" * 300000 + "\n").encode())
        assert (result["lines"], result["counts"]) == (1, {("xid", 79, pci(1)): 1}), lead
        assert len(result["findings"][0]["evidence"]) < 1100


def test_folded_repeats_are_counted():
    line = f"2024-05-06T07:08:09+00:00 n kernel: message repeated 3 times: [ {xid(1, 79)}]\n"
    assert scan("-", input=line.encode())["counts"] == {("xid", 79, pci(1)): 3}


def damaged(data):
    return data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]


NO_PROOF = {
    "empty": (b"", "empty"),
    "blank": (b" \n\n", "empty"),
    "only nuls": (bytes(5000), "empty"),
    "empty gzip": (gzip.compress(b""), "empty"),
    "empty tar": (tar(a=b""), "empty"),
    "noise": (random.Random(1).randbytes(50000), "not text"),
    "program": (b"\x7fELF\0\0" + xid(1, 79).encode(), "not text"),
    "cut zip": (zipped(log=ROUTINE.encode())[:3000], "cut off"),
    "7z": (b"7z\xbc\xaf....", "unpack"),
    "prose": ((ROOT / "LICENSE").read_bytes(), "save journalctl"),
    "a syslog without the kernel": (b"Mar  3 01:00:00 n sshd[7]: Accepted publickey\n" * 99, "no kernel log"),
    "X's log": (b"[    12.345] (II) Loading extension GLX\n", "no kernel log"),
    "other JSON": (b'{"message": "hello", "host": "n"}', "no kernel log"),
    "a journal that is none": (b"LPKSHHRH" + bytes(range(256)) * 9, "journalctl cannot read"),
    "no permission": (b"-- No entries --\n", "No entries"),
    "dmesg refused": (b"dmesg: read kernel buffer failed: Operation not permitted\n", "not permitted"),
    "7z in a tar": (tar(a=ROUTINE.encode(), b=b"7z\xbc\xaf...."), "unpack"),
    "cut in an address": ((ROUTINE + "NVRM: Xid (PCI:0000:01:").encode(), "cut off"),
    "cut in a code": ((ROUTINE + "NVRM: Xid (PCI:0000:01:00): 11").encode(), "cut off"),
    "utf-16-le without bom": (LOG.encode("utf-16-le"), "save it as UTF-8"),
    "utf-16-be without bom": (LOG.encode("utf-16-be"), "save it as UTF-8"),
    "utf-32": (LOG.encode("utf-32"), "save it as UTF-8"),
    "utf-32 without bom": (LOG.encode("utf-32-be"), "save it as UTF-8"),
    "utf-16 without bom, after a long title": (("日志" * 200 + "\n" + LOG).encode("utf-16-le"), "not text"),
    "utf-16 without bom, beside a good log": (tar(a=b"fine\n", b=LOG.encode("utf-16-le")), ":b: it is neither UTF-8"),
    "damaged utf-16": (ROUTINE.encode("utf-16") + b"\0\xdc", "UTF-16 text is damaged"),
    "cut utf-16": (ROUTINE.encode("utf-16")[:-1], "cut off"),
    "cut gzip": (gzip.compress(LOG.encode())[:3000], "cut off"),
    "cut xz": (lzma.compress(LOG.encode())[:300], "cut off"),
    "cut zstd": (zstd(LOG.encode())[:300], "cut off"),
    "cut bzip2": (bz2.compress(LOG.encode())[:300], "cut off"),
    "cut tar": (tar(log=LOG.encode())[:30000], "cut off"),
    "damaged tar header": (b"x" + tar(log=LOG.encode())[1:], "damaged"),
    "wrong checksum": (damaged(gzip.compress(ROUTINE.encode())), "damaged"),
    "wrong checksum around a tar": (damaged(gzip.compress(tar(log=ROUTINE.encode()))), "damaged"),
}


@pytest.mark.parametrize("name", NO_PROOF)
def test_input_that_proves_nothing_exits_3_with_the_cause(name):
    data, cause = NO_PROOF[name]
    result = scan("-", input=data)
    assert result["verdict"] == "unknown"
    assert cause in result["stderr"]


def test_text_that_cannot_be_decoded_hides_no_other_fault():
    damaged_line = (ROUTINE[:20] + "\udc00" + LOG[20:]).encode("utf-16", "surrogatepass")
    for data in (damaged_line, tar(a=ROUTINE.encode("utf-16-le"), b=LOG.encode())):
        result = scan("-", input=data)
        assert result["counts"] == FOUND and "UTF-16" in result["stderr"]


def test_a_missing_file_spoils_health_but_hides_no_fault(tmp_path):
    (tmp_path / "good").write_text(ROUTINE)
    (tmp_path / "bad").write_bytes(gzip.compress((LOG + ROUTINE).encode())[:-200])
    assert scan(tmp_path / "good")["verdict"] == "healthy"
    result = scan(tmp_path / "good", tmp_path / "absent")
    assert result["verdict"] == "unknown" and "absent: No such file" in result["stderr"]
    result = scan(tmp_path / "bad", tmp_path / "absent")
    assert result["counts"] == FOUND and "cut off" in result["stderr"]


def test_a_folder_is_read_whole_and_once(tmp_path):
    assert scan(tmp_path)["verdict"] == "unknown"
    (tmp_path / "old").mkdir()
    (tmp_path / "old/kern.log.2.gz").write_bytes(gzip.compress(LOG.encode()))
    (tmp_path / "kern.log").write_text(xid(0, 63) + "\n")
    (tmp_path / "wtmp").write_bytes(bytes(range(32)) * 50)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "same").symlink_to("kern.log")
    os.mkfifo(tmp_path / "pipe")
    result = scan(tmp_path)
    assert result["counts"] == {**FOUND, ("xid", 63, pci(0)): 1}
    assert "wtmp: it is not text" in result["stderr"]


def test_people_get_the_first_cause_first_with_its_time_and_remedy():
    demand = "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"
    lines = [("03:12:30", xid(1, 74)), ("03:12:00", xid(0, 13)), ("03:12:08", xid(0, 154, demand)),
             ("03:12:09", xid(7, 79))]
    text = gpuwitness("scan", "-", input="".join(f"Jun 10 {at} n kernel: {line}\n" for at, line in lines).encode())
    assert text.stdout.splitlines()[1].startswith(f"First cause: Xid 79 on GPU {pci(7)}, Jun 10 03:12:09")
    assert text.stdout.index(f"GPU {pci(7)}: unhealthy") < text.stdout.index(f"GPU {pci(1)}: unhealthy")
    assert f"GPU {pci(0)}: healthy" in text.stdout and "python3 (pid 4711)" in text.stdout
    assert "Do: Drain the node and reboot it." in text.stdout


def test_scan_takes_the_policy(tmp_path):
    (tmp_path / "policy").write_text("xid:\n  13: {class: fatal, repeats: 2, within: 1m}\n")
    for gap, verdict in ((30, "unhealthy"), (90, "healthy")):
        log = f"[ 100.0] {xid(1, 13)}\n[ {100 + gap}.0] {xid(1, 13)}\n"
        assert scan("--policy", tmp_path / "policy", "-", input=log.encode())["verdict"] == verdict


def test_without_a_path_it_judges_this_machine(node):
    node.print(xid(1, 79))
    node.reboot()
    assert node.run("scan").returncode == 0
    node.print(xid(2, 119))
    (node.devices / pci(3) / "config").write_bytes(b"\xff" * 64)
    found = json.loads(node.run("scan", "--json").stdout)["findings"]
    assert [(one["kind"], one["pci"], one["uuid"][:12]) for one in found] == [
        ("xid", pci(2), "GPU-00000002"), ("missing", pci(3), "GPU-00000003")]


def test_this_machine_is_not_called_healthy_unseen(node):
    node.driver(fail="version_mismatch")
    done = node.run("scan")
    assert done.returncode == 3 and "version mismatch" in done.stderr
    node.driver()
    node.log.unlink()
    done = node.run("scan")
    assert done.returncode == 3 and "No such file" in done.stderr
