"""scan on the logs of many hosts: whose fault it was, and when."""
import gzip
import json
import random
import re
import subprocess

import pytest

import real_smi
from harness import ROOT, clean_environment, gpuwitness, pci, xid
from test_scan import scan as scan_in_any_zone, tar, zipped

QUIET = "eth0: link up"
FELL = xid(3, 79, "GPU has fallen off the bus.")
RULE = "_" * 44 + "\n\n"


def scan(*argv, zone="UTC", **more):
    return scan_in_any_zone(*argv, env=clean_environment(TZ=zone), **more)


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else text.encode()
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder


def dmesg(*messages, start=100.25):
    return "".join(f"[{start + i:12.6f}] {message}\n" for i, message in enumerate(messages))


def syslog(host, date, *messages):
    return "".join(f"{date} {host} kernel: {message}\n" for message in messages)


def card(number):
    return f"NVRM: GPU at PCI:{pci(3)[:-2]}: GPU-{number:08x}-1111-2222-3333-000000000000"


def verdicts(result):
    return {one["host"]: one["verdict"] for one in result["hosts"]}


def found(result, *keys):
    return [tuple(one[key] for key in keys) for one in result["findings"]]


def fifty_hosts(folder):
    faults = {8: "2026-02-09T14:02:51", 21: "2026-02-17T22:40:03", 37: "2026-03-03T03:12:09"}
    for number in range(1, 51):
        host = f"gpu-{number:02}"
        old, new = syslog(host, "2026-02-01T00:00:00+00:00", QUIET), syslog(host, "2026-03-03T02:00:00+00:00", QUIET)
        if number == 37:
            new += syslog(host, faults[number] + "+00:00", card(number), FELL)
        elif number in faults:
            old += syslog(host, faults[number] + "+00:00", card(number), FELL)
            new = syslog(host, "2026-02-18T09:00:00+00:00", "Linux version 6.8.0-51-generic") + new
        save(folder, {f"logs/{host}/kern.log": new, f"logs/{host}/kern.log.2.gz": old})
    save(folder, {"slurm-4711.out": "[rank291]: RuntimeError: CUDA error: unspecified launch failure\n"
                                    "  host      : gpu-37\n  rank      : 291 (local_rank: 3)\n"})


def test_the_manual_shows_what_fifty_hosts_really_give(tmp_path):
    fifty_hosts(tmp_path)
    plain = gpuwitness("scan", "logs", cwd=tmp_path).stdout
    since = gpuwitness("scan", "--since", "2026-03-03 03:00", "logs", "slurm-4711.out", cwd=tmp_path,
                       env=clean_environment(TZ="UTC")).stdout
    assert re.findall(r"^(gpu-\d+) +unhealthy", plain, re.M) == ["gpu-08", "gpu-21", "gpu-37"]
    assert "47 healthy hosts" in plain and "gpu-01" not in plain
    assert "First cause: Xid 79 on gpu-37" in since and "gpu-08" not in since
    manual = (ROOT / "docs/post-mortems.md").read_text()
    assert plain[:plain.index("\ngpu-08, GPU")] in manual and since in manual, plain + since


def test_a_fatal_fault_just_before_the_window_leaves_its_host_in_doubt(tmp_path):
    after = syslog("n", "2026-03-03T03:30:00Z", QUIET)
    for boot, verdict in (("", "unknown"), (syslog("n", "2026-03-03T02:55:00Z", "Linux version 6.8.0-51"), "healthy")):
        log = syslog("n", "2026-03-03T02:50:00Z", FELL) + boot + after
        result = scan("--since", "2026-03-03 03:00", "-", input=log.encode())
        assert result["verdict"] == verdict and ("Xid 79" in str(result["problems"])) == (verdict == "unknown")
    log = syslog("n", "2026-03-03T02:50:00Z", FELL) + after + syslog("n", "2026-03-03T09:00:00Z", "Linux version 6.8.0")
    window = ["--since", "2026-03-03 03:00", "--until", "2026-03-03 04:00"]
    assert scan(*window, "-", input=log.encode())["verdict"] == "unknown"


def test_the_order_of_the_inputs_changes_nothing(tmp_path):
    fifty_hosts(tmp_path)
    files = sorted(tmp_path.glob("logs/*/*"))
    want = scan(*files)
    assert found(want, "host", "boot_followed") == [("gpu-08", True), ("gpu-21", True), ("gpu-37", False)]
    assert [one["uuid"][:12] for one in want["findings"]] == ["GPU-00000008", "GPU-00000015", "GPU-00000025"]
    for seed in range(3):
        random.Random(seed).shuffle(files)
        assert scan(*files) == want


GOOD, BAD = dmesg(QUIET), dmesg(QUIET, FELL)
LAYOUTS = {
    "a file each": {"gpu-1.log": GOOD, "gpu-2.log": BAD},
    "names after the kind": {"dmesg-gpu-1.txt": GOOD, "dmesg-gpu-2.txt": BAD, "gpu-2.kern.log.1": GOOD},
    "rotated": {"gpu-1/dmesg": GOOD, "gpu-2/var/log/dmesg": GOOD, "gpu-2/var/log/dmesg.2.gz": BAD},
    "folders with any file names": {f"gpu-{n}/{name}": BAD if (n, name) == (2, "before.txt") else GOOD
                                    for n in (1, 2) for name in ("before.txt", "after.txt")},
    "a folder for each kind": {"dmesg/gpu-1": GOOD, "dmesg/gpu-2": BAD, "syslog/gpu-2": GOOD},
    "an archive each": {"gpu-1.tar": tar(dmesg=GOOD.encode()), "gpu-2.zip": zipped(dmesg=BAD.encode())},
    "named by a neighbour": {"a/dmesg": GOOD, "a/kern.log": syslog("gpu-1", "Mar  3 01:00:00", QUIET),
                             "b/dmesg": BAD, "b/kern.log": syslog("gpu-2", "Mar  3 01:00:00", QUIET)},
    "long and short names": {"x.log": syslog("gpu-1", "Mar  3 01:00:00", QUIET), "gpu-2.log": GOOD,
                             "y.log": syslog("gpu-2", "Mar  3 01:00:00", QUIET),
                             "z.log": syslog("gpu-2.example.org", "Mar  3 01:00:00", FELL)},
    "all called localhost": {"gpu-1/messages": syslog("localhost", "Mar  3 01:00:00", QUIET),
                             "gpu-2/messages": syslog("localhost", "Mar  3 01:00:00", FELL)},
    "sosreports": {"sosreport-gpu-1-2026-03-03-abcdefg/sos_commands/kernel/dmesg": GOOD,
                   "sosreport-gpu-2-0123-2026-03-03-abcdefg/sos_commands/kernel/dmesg": BAD,
                   "sosreport-gpu-2-0123-2026-03-03-abcdefg/var/log/messages": syslog("gpu-2", "Mar  3 01:00:00",
                                                                                      QUIET)},
    "bug reports in one file": {"all.log": "".join(
        f"{RULE}Start of NVIDIA bug report log file.\n\nuname: Linux {host} 6.8\n"
        f"{RULE}dmesg:\n\n{dmesg(*[QUIET] * 99)}{log}"
        f"{RULE}End of NVIDIA bug report log file.\n" for host, log in (("gpu-1", GOOD), ("gpu-2", BAD)))},
    "pdsh": {"all": f"gpu-2: {GOOD}gpu-1: {GOOD}gpu-2: {dmesg(FELL)}"},
    "pdsh without times": {"all": f"gpu-1: NVRM: loading NVIDIA\ngpu-2: {FELL}\n"},
    "clush -b": {"all": "".join(f"{'-' * 15}\n{host}\n{'-' * 15}\n{log}"
                                for host, log in (("gpu-2", BAD), ("gpu-1", GOOD)))},
    "ansible": {"all": f"gpu-1 | CHANGED | rc=0 >>\n{GOOD}gpu-2 | CHANGED | rc=0 >>\n{BAD}"},
    "a loop's headings": {"all": f"=== gpu-1 ===\n{GOOD}=== gpu-2 ===\n{BAD}"},
    "parallel --tag": {"all": f"gpu-1\t{GOOD}gpu-2\t{GOOD}gpu-2\t{dmesg(FELL)}"},
    "syslog-ng": {"all": syslog("gpu-1/10.0.0.1", "Mar  3 01:00:00", QUIET)
                  + syslog("gpu-2/10.0.0.2", "Mar  3 01:00:00", FELL)},
    "journalctl -o short-full": {"all": syslog("gpu-1", "Tue 2026-03-03 01:00:00 CET", QUIET)
                                 + syslog("gpu-2", "Tue 2026-03-03 01:00:00 CET", FELL)},
    "journalctl -o export": {"all": "".join(
        f"__CURSOR=s=1\n__REALTIME_TIMESTAMP=1772507529000000\n_TRANSPORT=kernel\n_HOSTNAME={host}\nMESSAGE={text}\n\n"
        for host, text in (("gpu-1", QUIET), ("gpu-2", FELL)))},
    "an installer's default name": {"gpu-1/syslog": syslog("ubuntu", "Mar  3 01:00:00", QUIET),
                                    "gpu-2/syslog": syslog("ubuntu", "Mar  3 01:00:00", FELL)},
    "dates in the names": {"gpu-1-2026-03-03.log": GOOD, "gpu-2-2026-03-02.log": GOOD, "gpu-2-2026-03-03.log": BAD},
    "grep -r": {"all": f"logs/gpu-1/dmesg:{GOOD}logs/gpu-2/dmesg:7:{dmesg(FELL)}"},
    "one line amid another host's": {"all": syslog("gpu-1", "Mar  3 01:00:00", *[QUIET] * 5000)
                                     + syslog("gpu-2", "Mar  3 01:00:01", FELL)
                                     + syslog("gpu-1", "Mar  3 01:00:02", *[QUIET] * 5000)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_way_to_collect_logs_keeps_the_hosts_apart(layout, tmp_path):
    result = scan(save(tmp_path, {**LAYOUTS[layout], "README.txt": "Collected after the crash\n"}))
    assert verdicts(result) == {"gpu-2": "unhealthy", "gpu-1": "healthy"} and result["problems"] == []
    assert found(result, "host", "code", "count") == [("gpu-2", 79, 1)]


def test_a_card_is_named_only_by_its_own_hosts_line_and_a_new_card_has_its_own_finding():
    lines = [("a", card(1)), ("b", card(2)), ("c", FELL), ("b", FELL), ("a", FELL), ("a", card(3)), ("a", FELL)]
    result = scan("-", input="".join(syslog(host, f"Mar  3 01:00:0{i}", text)
                                     for i, (host, text) in enumerate(lines)).encode())
    assert [(host, uuid and uuid[11]) for host, uuid in found(result, "host", "uuid")] == [
        ("c", None), ("b", "2"), ("a", "1"), ("a", "3")]


SILENT = {
    "an empty file": {"gpu-3.log": ""},
    "an empty folder": {"gpu-3/.keep": ""},
    "a refusal": {"gpu-3.log": "dmesg: read kernel buffer failed: Operation not permitted\n"},
    "ssh's error": {"gpu-3.log": "ssh: connect to host gpu-3 port 22: No route to host\n"},
    "a cut archive": {"gpu-3.log.zst": b"\x28\xb5\x2f\xfd\x04"},
    "a cut member": {"all.tar": tar(**{"gpu-3.log.gz": gzip.compress(GOOD.encode())[:-9],
                                       "z/gpu-2.log": GOOD.encode()})},
    "pdsh's error": {"all": f"gpu-1: {GOOD}pdsh@login: gpu-3: ssh exited with exit code 255\n"},
    "a connection that broke": {"gpu-3.log": GOOD + "client_loop: send disconnect: Broken pipe\n"},
    "a job's blame": {"slurm-1.out": "srun: error: Node failure on gpu-3\n"},
}


@pytest.mark.parametrize("case", SILENT)
def test_a_host_that_sent_no_log_is_not_healthy(case, tmp_path):
    result = scan(save(tmp_path, {"gpu-1.log": GOOD, "gpu-2.log": GOOD, **SILENT[case]}))
    assert result["verdict"] == "unknown" and result["hosts"][0]["host"].endswith("gpu-3")
    assert [one["verdict"] for one in result["hosts"]].count("unknown") == 1


def test_a_damaged_member_hides_no_later_one():
    archive = tar(**{"gpu-1.gz": gzip.compress(GOOD.encode())[:-9], "gpu-2.gz": gzip.compress(BAD.encode())})
    assert verdicts(scan("-", input=archive)) == {"gpu-2": "unhealthy", "gpu-1": "unknown"}


# Each has its fault a minute after the one before, at 03:10 UTC and later, seen from Berlin.
CLOCKS = {
    "gpu-6.log": syslog("gpu-6", "2025-03-03T11:10:00+08:00", FELL),
    "gpu-5.log": syslog("gpu-5", "Mar  3 04:11:00", FELL),
    "gpu-4.log": syslog("gpu-4", "3月 03 04:12:00", FELL),
    "gpu-3.log": "[    1.000000] rtc_cmos 00:00: setting system clock to 2025-03-03T03:00:01 UTC (1740970801)\n"
                 + dmesg(FELL, start=780),
    "gpu-2.log": f"[Mon Mar  3 04:14:00 2025] {FELL}\n",
    "gpu-1.log": f"[Mar 3 04:15] {QUIET}\n[  +0.000129] {FELL}\n",
    "gpu-0.log": dmesg(FELL),
}


def test_every_kind_of_clock_is_on_one_timeline(tmp_path):
    result = scan(save(tmp_path, CLOCKS), zone="Europe/Berlin")
    assert found(result, "host", "first_seen") == [
        *((f"gpu-{6 - i}", f"2025-03-03T03:1{i}:00.000Z") for i in range(6)), ("gpu-0", None)]
    assert result["first_cause"]["host"] == "gpu-6"
    assert re.search("year are of 2025.*zone.*boot.*no date", " ".join(result["assumptions"]))
    window = scan("--since", "2025-03-03 04:12", "--until", "2025-03-03T03:13Z", tmp_path, zone="Europe/Berlin")
    assert found(window, "host") == [("gpu-4",), ("gpu-3",), ("gpu-0",)] and window["findings_outside"] == 4


def test_a_window_cuts_a_finding_and_shows_its_own_evidence():
    days = [syslog("n", f"2026-03-0{day}T01:00:00Z", xid(3, 79, f"day {day}")) for day in (1, 2, 3, 4)]
    for log in ("".join(days), "".join(reversed(days))):
        finding, = scan("--since", "2026-03-02", "--until", "2026-03-03", "-", input=log.encode())["findings"]
        assert (finding["count"], finding["evidence"][-5:], finding["last_seen"][:10]) == (2, "day 2", "2026-03-03")


def test_a_log_that_does_not_reach_the_window_says_so():
    log = syslog("n", "2026-03-03T01:00:00Z", QUIET).encode()
    early = scan("--until", "2026-03-01", "-", input=log)
    assert early["verdict"] == "unknown" and "begins at 2026-03-03" in early["stderr"]
    assert "logged nothing in that time" in scan("--since", "2026-04-01", "-", input=log)["assumptions"][0]


def test_a_host_that_booted_within_the_window_is_a_suspect():
    boot = syslog("n", "2026-03-03T03:20:00Z", "Linux version 6.8.0", QUIET)
    only_this_boot = syslog("m", "2026-03-03T02:00:00Z", QUIET) + boot
    assert verdicts(scan("--since", "2026-03-03 03:00", "-", input=only_this_boot.encode()))["n"] == "unknown"
    whole = scan("--since", "2026-03-03 03:00", "-", input=(syslog("n", "2026-03-03T02:00:00Z", QUIET) + boot).encode())
    assert [one["host"] for one in whole["hints"]] == ["n"]


def test_clushs_ranges():
    text = "".join(f"{'-' * 15}\n{hosts}\n{'-' * 15}\n{log}"
                   for hosts, log in (("gpu-[1,3-4] (3)", GOOD), ("gpu-2", BAD)))
    assert scan("-", input=text.encode())["hosts"][0] == {"host": "gpu-2", "verdict": "unhealthy", "problem": None}
    silent = scan("-", input=f"gpu-1: {GOOD}clush: gpu-[2-3] (2): exited with exit code 255\n".encode())
    assert verdicts(silent) == {"gpu-[2-3]": "unknown", "gpu-1": "healthy"}


def test_a_wrong_time_is_refused():
    for flags, cause in ((["--since", "soon"], "is no time"), (["--since", "2199-01-01"], "future"),
                         (["--until", "03:00 CST"], "ambiguous"),
                         (["--since", "1h", "--until", "2h"], "is after")):
        done = gpuwitness("scan", *flags, "-", input=b"")
        assert done.returncode == 64 and cause in done.stderr


def test_only_a_real_boot_is_said_to_follow(tmp_path):
    fault = syslog("n", "Mar  3 01:00:00", "[ 5000.250000] " + FELL)
    later = {"[ 8600.250000] " + QUIET: False, "[ 8590.250000] " + QUIET: False, "[  600.250000] " + QUIET: True,
             "NVRM: loading NVIDIA": False, "Linux version 6.8.0": True}
    for message, followed in later.items():
        save(tmp_path, {"kern.log.1": fault, "kern.log": syslog("n", "Mar  3 02:00:00", message)})
        assert found(scan(tmp_path), "boot_followed") == [(followed,)], message
    again = fault + syslog("n", "Mar  3 02:00:00", "Linux version 6.8.0", "[  600.250000] " + FELL)
    assert found(scan("-", input=again.encode()), "count", "boot_followed") == [(2, False)]


def test_an_event_that_a_bug_report_holds_three_times_counts_once():
    report = (f"{RULE}Start of NVIDIA bug report log file.\n\nDate: Tue Mar  5 10:00:00 AM CST 2024\n"
              "uname: Linux n 6.8\n"
              f"{RULE}*** /var/log/nvidia-installer.log\ncreation time: Mon Jan  1 10:00:00 2024\n{dmesg(xid(1, 62))}"
              f"{RULE}Scanning kernel log files for NVIDIA kernel messages:\n\n  /var/log/kern.log:\n"
              + syslog("old-name", "2024-03-01T09:00:00.1+08:00", FELL)
              + syslog("n", "2024-03-05T09:00:00.1+08:00", FELL)
              + "\n  journalctl -b -0:\n" + syslog("n", "mars 05 09:00:00", FELL)
              + "\n  journalctl -b -1:\n" + syslog("old-name", "mars 01 09:00:00", FELL)
              + f"{RULE}dmesg:\n\n{dmesg(FELL)}{RULE}End of NVIDIA bug report log file.\n")
    assert found(scan("-", input=report.encode()), "host", "code", "count") == [("n", 79, 2), ("n", 62, 1)]
    assert found(scan("--since", "2024-03-04", "-", input=report.encode()), "count", "boot_followed") == [(1, False)]
    assert scan("--since", "2024-03-05T02:00Z", "-", input=report.encode())["verdict"] == "healthy"
    assert "stops before its end" in scan("-", input=report[:-80].encode())["stderr"]


ENTRIES = [("gpu-2", 1772507529, FELL), ("gpu-2", 1772507400, xid(1, 31)), ("gpu-1", 1772507000, QUIET)]
ISO = {1772507529: "2026-03-03T03:12:09", 1772507400: "2026-03-03T03:10:00", 1772507000: "2026-03-03T03:03:20"}
HITS = [{"_index": "logs", "_source": {"@timestamp": ISO[at] + "Z", "message": text, "agent": {"hostname": "relay"},
                                       "host": {"name": host}, "systemd": {"transport": "kernel"}},
         "highlight": {"message": [text]}} for host, at, text in ENTRIES]
EXPORTS = {
    "Loki": [{"data": {"result": [{"stream": {"job": "kernel", "node": host}, "values": [[f"{at}000000000", text]]}
                                  for host, at, text in ENTRIES]}}],
    "logcli": [{"labels": {"job": "dmesg", "hostname": host}, "line": text, "timestamp": ISO[at] + "Z"}
               for host, at, text in ENTRIES],
    "Elasticsearch": [{"hits": {"hits": HITS}}],
    "elasticdump": HITS,
    "CloudWatch": [{"events": [{"logStreamName": "i-0", "timestamp": at * 1000,
                                "message": f"Mar  3 {ISO[at][11:]} {host} kernel: {text}"}
                               for host, at, text in ENTRIES]}],
    "Logs Insights": [{"results": [[{"field": "@timestamp", "value": ISO[at].replace("T", " ") + ".000"},
                                    {"field": "@message",
                                     "value": json.dumps({"host": host, "ident": "kernel", "message": text})}]
                                   for host, at, text in ENTRIES]}],
    "journalctl": [{"_HOSTNAME": host, "__REALTIME_TIMESTAMP": f"{at}000000", "_TRANSPORT": transport, "MESSAGE": text}
                   for host, at, text,
                   transport in [(*one, "kernel") for one in ENTRIES] + [("gpu-1", 1772507001, FELL, "stdout")]],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("service", EXPORTS)
def test_exports_give_host_and_time(service, indent):
    text = "".join(json.dumps(document, indent=indent) + "\n" for document in EXPORTS[service])
    result = scan("-", input=text.encode(), zone="Asia/Tokyo")
    assert verdicts(result) == {"gpu-2": "unhealthy", "gpu-1": "healthy"}
    assert found(result, "code", "count", "first_seen") == [(31, 1, "2026-03-03T03:10:00.000Z"),
                                                            (79, 1, "2026-03-03T03:12:09.000Z")]


def test_a_damaged_export_hides_no_fault_and_proves_no_health():
    quiet, _, fault = (json.dumps(one) for one in reversed(EXPORTS["logcli"]))
    assert verdicts(scan("-", input=f"{quiet}\n{quiet[:40]}\n{fault}\n".encode()))["gpu-2"] == "unhealthy"
    result = scan("-", input=f"[{quiet},{quiet[:40]}".encode())
    assert result["verdict"] == "unknown" and "cut off or damaged at line 1" in result["stderr"]


def test_csv_from_a_log_service():
    rows = "".join(f'{ISO[at]}Z,{host},kernel,"{text}"\r\n' for host, at, text in ENTRIES)
    assert verdicts(scan("-", input=f"Date,Host,Service,Content\r\n{rows}".encode())) == {
        "gpu-2": "unhealthy", "gpu-1": "healthy"}


def test_a_binary_journal_is_read_by_journalctl(tmp_path):
    journal = tmp_path / "a[1]" / "system.journal"
    journal.parent.mkdir()
    entries = "".join(f"__REALTIME_TIMESTAMP={at}000000\n__MONOTONIC_TIMESTAMP={at - 1772500000}000000\n"
                      f"_BOOT_ID={'ab' * 16}\n"
                      f"_TRANSPORT=kernel\n_HOSTNAME={host}\nMESSAGE={text}\n\n"
                      for host, at, text in reversed(ENTRIES))
    subprocess.run(["/usr/lib/systemd/systemd-journal-remote", "-o", journal, "-"], input=entries.encode(), check=True,
                   capture_output=True)
    for result in (scan(tmp_path), scan("-", input=gzip.compress(tar(journal=journal.read_bytes())))):
        assert verdicts(result) == {"gpu-2": "unhealthy", "gpu-1": "healthy"}
    cut = scan("-", input=journal.read_bytes()[:5000])
    assert cut["verdict"] == "unknown" and "journalctl cannot read" in cut["stderr"]
    without = scan_in_any_zone(tmp_path, env=clean_environment(PATH=str(tmp_path)))
    assert without["verdict"] == "unknown" and "journalctl is not installed" in without["stderr"]


@pytest.mark.parametrize("flags", [["-q"], ["-q", "-x"]])
@pytest.mark.parametrize("release", real_smi.RELEASES)
def test_the_real_nvidia_smis_saved_output_is_judged_as_the_node_is(release, flags, node):
    def saved():
        output = subprocess.run([node.smi, *flags], env=node.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return scan("-", input=output.stdout)

    real_smi.use(node, release)
    assert saved()["verdict"] == "healthy"
    node.driver(set={"1": {"remapped_rows.failure": "Yes"}, "2": {"remapped_rows.pending": "Yes"},
                     "5": {"clocks_throttle_reasons.active": "0x0000000000000088"}})
    live = json.loads(node.run("scan", "--json").stdout)
    keys = ("kind", "pci", "uuid", "class", "summary", "remedy")
    assert len(live["findings"]) == 3 and sorted(found(saved(), *keys)) == sorted(found(live, *keys))


def test_nvidia_smis_failure_messages():
    cases = {"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.": ("unhealthy", "blind"),
             "No devices were found": ("unhealthy", "blind"),
             f"Unable to determine the device handle for GPU3: {pci(3)}: Unknown Error": ("unhealthy", "unresponsive"),
             "Failed to initialize NVML: Driver/library version mismatch": ("degraded", "driver_mismatch"),
             "Failed to initialize NVML: Insufficient Permissions": ("unknown",),
             "Unable to determine the path to install the libglvnd EGL vendor library config files.": ("unknown",)}
    for message, want in cases.items():
        result = scan("-", input=f"{message}\n".encode())
        assert (result["verdict"], *(one["kind"] for one in result["findings"])) == want, message


def test_the_fabric_managers_log(tmp_path):
    lead = "[Mar 03 2026 03:12:10] [ERROR] [tid 7] "
    mismatch = lead + "fabric manager NVIDIA GPU driver interface version 1 don't match with driver version 2.\n"
    save(tmp_path, {"kern.log": syslog("n", "2026-03-03T03:12:09Z",
                                       "nvidia-nvswitch0: SXid (PCI:0000:87:00.0): 20034, Fatal, Link 33"),
                    "fabricmanager.log": lead + "detected NVSwitch fatal error 20034 on fid 0 on NVSwitch pci bus id "
                                                "00000000:87:00.0 physical id 3 port 33\n" + mismatch})
    assert found(scan(tmp_path), "host", "kind", "count") == [("n", "sxid", 1), ("n", "fabric_manager", 1)]
    started = mismatch + lead + "Successfully configured all the available NVSwitches to route GPU NVLink traffic.\n"
    result = scan("-", input=started.encode())
    assert (result["verdict"], result["findings"]) == ("unknown", [])


def test_a_jobs_errors_are_hints_with_host_and_rank(tmp_path):
    job = """gpu-2:41:50 [1] NCCL INFO ncclCommInitRank comm 0x55 rank 9 nranks 16 cudaDev 1 busId 2a000 - Init COMPLETE
gpu-2:41:50 [1] NCCL INFO comm 0x56 rank 1 nranks 2 cudaDev 1 busId 2a000 - Init COMPLETE
gpu-1:77:80 [4] NCCL INFO comm 0x55 rank 4 nranks 16 cudaDev 4 busId 9a000 - Init COMPLETE
[rank9]: RuntimeError: CUDA error: uncorrectable ECC error encountered
[rank9]: what():  CUDA error: uncorrectable ECC error encountered
gpu-1:77:91 [4] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer 10.0.0.2<5> with error 12, opcode 0
gpu-1:77:91 [4] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer 10.0.0.2<5> with error 5, opcode 0
gpu-1:77:91 [4] transport/net_ib.cc:93 NCCL WARN NET/IB : mlx5_0:1 Got async event : port active
[rank3]: RuntimeError: CUDA error: an illegal memory access was encountered
[rank5]:[E303 ProcessGroupNCCL.cpp:616] [Rank 5] Watchdog caught collective operation timeout
"""
    result = scan(save(tmp_path, {"gpu-1.log": GOOD, "gpu-2.log": GOOD, "slurm-7.out": job}))
    assert [(one["host"], one["rank"], one["count"]) for one in result["hints"]] == [("gpu-2", 9, 2), ("gpu-1", 4, 1)]
    assert (result["verdict"], result["findings"]) == ("healthy", [])
    assert scan(tmp_path / "slurm-7.out")["verdict"] == "unknown"


def test_a_hosts_name_stays_text(tmp_path):
    save(tmp_path, {"gpu-1.log": GOOD, "\x1b[2Jgpu\n2.log": BAD})
    done = gpuwitness("scan", tmp_path)
    assert "\x1b" not in done.stdout and r"\x1b[2Jgpu\x0a2" in done.stdout


@pytest.mark.parametrize("file", ["gpu-17/kern.log", "gpu-17.log"])
def test_two_clusters_may_have_a_host_of_one_name(tmp_path, file):
    broken = syslog("gpu-17", "2026-03-01T00:00:00+00:00", QUIET, FELL)
    rebooted = syslog("gpu-17", "2026-03-02T00:00:00+00:00", "Linux version 6.8.0-51-generic", QUIET)
    save(tmp_path, {f"prod/{file}": broken, f"lab/{file}": rebooted, f"silent/{file}": ""})
    result = scan(tmp_path)
    assert verdicts(result) == {"prod/gpu-17": "unhealthy", "lab/gpu-17": "healthy", "silent/gpu-17": "unknown"}
    assert verdicts(scan("--since", "2026-03-03", tmp_path))["prod/gpu-17"] == "unknown"


def test_clusters_are_found_without_a_host_in_the_path_and_beside_others(tmp_path):
    log = syslog("gpu-17", "2026-03-01T00:00:00+00:00", QUIET)
    save(tmp_path, {f"{cluster}/kern.log": log for cluster in ("dc1", "dc2", "lab")})
    assert verdicts(scan(tmp_path)) == {"dc1/gpu-17": "healthy", "dc2/gpu-17": "healthy", "lab/gpu-17": "healthy"}


def test_a_job_blames_the_host_of_its_own_cluster(tmp_path):
    save(tmp_path, {f"{cluster}/{host}/kern.log": syslog(host, "2026-03-01T00:00:00+00:00", QUIET)
                    for cluster, host in [("prod", "gpu-18"), ("pre-prod", "gpu-17"), ("pre-prod", "gpu-18")]})
    save(tmp_path, {"prod/slurm-12.out": "srun: error: Node failure on gpu-17\n"})
    assert verdicts(scan(tmp_path)) == {"prod/gpu-17": "unknown", "prod/gpu-18": "healthy",
                                        "preprod/gpu-17": "healthy", "preprod/gpu-18": "healthy"}


@pytest.mark.parametrize("one, other, is_a_guess", [
    ("2026-03-01/gpu-17.log", "2026-03-02/gpu-17.log", False), ("rsyslog/gpu-17.log", "journald/gpu-17.log", False),
    ("2026/03/01/gpu-17/kern.log", "2026/03/02/gpu-17/kern.log", True), ("archive/gpu-17.log.1", "gpu-17.log", True),
    ("ring/gpu-17.txt", "disk/gpu-17.log", True)])
def test_folders_by_age_or_by_kind_of_log_hold_one_host(tmp_path, one, other, is_a_guess):
    save(tmp_path, {one: syslog("gpu-17", "2026-03-01T00:00:00+00:00", QUIET, FELL),
                    other: syslog("gpu-17", "2026-03-02T00:00:00+00:00", QUIET)})
    result = scan(tmp_path)
    assert verdicts(result) == {"gpu-17": "unhealthy"}
    assert any("scan each by itself" in line for line in result["assumptions"]) == is_a_guess
