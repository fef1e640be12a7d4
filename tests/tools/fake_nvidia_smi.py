#!/usr/bin/python3 -IS
"""A stand-in for nvidia-smi: a node of made-up H100s. It reads the JSON file $FAKE_SMI_SCENARIO at every call.

  count      how many GPUs (8). GPU i is at 0000:<01, 21, 41 ...>:00.0; lists below hold such positions
  driver     the version (590.48.01). Below 560, one lost GPU fails a whole query, and some fields are unknown
  links      how many NVLinks each GPU has (18)
  lost       off the bus          absent   not listed, so that later indexes shift
  hang       blocks at that GPU, or at once if true, until the scenario changes
  reset_required, frozen          as the names say
  set        {"3": {"field": "value"}}        apps      {"3": [{"pid", "process_name", "used_gpu_memory"}]}
  links_down {"3": [link, ...]}               delay     seconds that every call takes, per GPU that it opens
  mig        {"3": ["1g.10gb", ...]}          nvlinked  [[0, 2], ...]: the groups that topo -m shows as NV12
  wiring     {"3": [["0000:80:00.0", link], ...]}: the far ends that nvlink -R shows
  fail       driver_not_loaded | version_mismatch

tests/e2e/test_real_nvidia_smi.py holds its output to that of NVIDIA's program. Every call appends its process id and
arguments to $FAKE_SMI_LOG. An argument that it does not know is exit 4.
"""
import json
import os
import random
import sys
import time

FIELDS = {
    "name": "NVIDIA H100 80GB HBM3", "compute_cap": "9.0", "persistence_mode": "Enabled", "pstate": "P0",
    "gpu_recovery_action": "None", "temperature.gpu": "34", "temperature.memory": "39", "temperature.gpu.tlimit": "53",
    "fan.speed": "[N/A]", "power.draw": "71.50", "power.limit": "700.00", "enforced.power.limit": "700.00",
    "power.default_limit": "700.00", "clocks.sm": "1980",
    "clocks.gr": "1980", "clocks.mem": "2619", "clocks.max.sm": "1980",
    "clocks.max.mem": "2619", "utilization.gpu": "0", "utilization.memory": "0", "utilization.encoder": "0",
    "utilization.decoder": "0", "memory.total": "81559", "memory.used": "0", "memory.free": "81080",
    "memory.reserved": "479", "clocks_throttle_reasons.active": "0x0000000000000001", "ecc.mode.current": "Enabled",
    "ecc.errors.corrected.volatile.total": "0", "ecc.errors.uncorrected.volatile.total": "0",
    "ecc.errors.corrected.aggregate.total": "0", "ecc.errors.uncorrected.aggregate.total": "0",
    "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": "No", "retired_pages.sbe": "[N/A]",
    "retired_pages.dbe": "[N/A]", "retired_pages.pending": "[N/A]", "remapped_rows.correctable": "0",
    "remapped_rows.uncorrectable": "0", "remapped_rows.pending": "No", "remapped_rows.failure": "No",
    "pcie.link.gen.current": "5", "pcie.link.gen.max": "5", "pcie.link.width.current": "16",
    "pcie.link.width.max": "16", "fabric.state": "Completed", "fabric.status": "Success",
    "fabric.health.summary": "N/A", "fabric.health.bandwidth": "N/A", "fabric.health.route_unhealthy": "N/A",
    "fabric.health.incorrect_configuration": "N/A", "mig.mode.current": "Disabled",
    "vbios_version": "96.00.74.00.01", "remapped_rows.histogram.none": "0",
}
# The release that brought them, as far as it is known.
FIELDS_SINCE = {
    560: ("gpu_recovery_action", "remapped_rows.", "ecc.errors.uncorrected.aggregate.sram.", "fabric.health."),
    471: ("compute_cap", "temperature.gpu.tlimit", "utilization.encoder", "utilization.decoder", "memory.reserved",
          "fabric."),
}
GPM_NAMES = ["gract", "smocc", "intutil", "mmaact", "dram", "fp64", "fp32", "fp16"]
GPM_IDS = [1, 3, 4, 5, 10, 11, 12, 13]
FAILURES = {
    "driver_not_loaded": (9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
                             "Make sure that the latest NVIDIA driver is installed and running.\n\n"),
    "version_mismatch": (18, "Failed to initialize NVML: Driver/library version mismatch\n"),
}


def scenario():
    with open(os.environ["FAKE_SMI_SCENARIO"]) as file:
        return json.load(file)


def applies(key, position):
    value = scenario().get(key, [])
    return value is True or position in value


def say(text):
    os.write(1, text.encode())


def end(status, text=""):
    say(text)
    sys.exit(status)


def wait_while_hung(position):
    deadline = time.time() + 120
    while applies("hang", position) and time.time() < deadline:
        time.sleep(0.05)


def make_gpus(now):
    positions = [i for i in range(now.get("count", 8)) if i not in now.get("absent", [])]
    gpus = []
    for index, i in enumerate(positions):
        gpu = dict(FIELDS, position=i, index=index, count=len(positions), serial=f"{1650000000000 + i}",
                   uuid=f"GPU-{i:08x}-0000-0000-0000-{i:012x}", driver_version=now.get("driver", "590.48.01"))
        gpu["pci.bus_id"] = f"00000000:{1 + 0x20 * i:02X}:00.0"
        if not applies("frozen", i):
            gpu["power.draw"] = f"{random.uniform(65, 75):.2f}"
        if applies("reset_required", i):
            gpu.update({"temperature.gpu": "[GPU requires reset]", "clocks.sm": "[GPU requires reset]",
                        "power.draw": "[N/A]", "gpu_recovery_action": "Reset"})
        if str(i) in now.get("mig", {}):
            gpu["mig.mode.current"] = "Enabled"
        gpu.update(now.get("set", {}).get(str(i), {}))
        gpu.update(gpu_bus_id=gpu["pci.bus_id"], gpu_uuid=gpu["uuid"])
        gpus.append(gpu)
    return gpus


def reachable(gpus, now):
    for gpu in gpus:
        if applies("lost", gpu["position"]):
            address = gpu["pci.bus_id"][4:]
            if release(now) < 560:
                space = " " if release(now) <= 520 else ""
                end(255, f"Unable to determine the device handle for GPU{space}{address}: Unknown Error\n")
            say(f"Unable to determine the device handle for GPU{gpu['index']}: {address}: Unknown Error\n")
    return [gpu for gpu in gpus if not applies("lost", gpu["position"])] or end(6, "No devices were found\n")


def listing(gpu, now):
    return f"GPU {gpu['index']}: {gpu['name']} (UUID: {gpu['uuid']})\n" + "".join(
        f"  MIG {profile:<12}Device {i:2}: (UUID: MIG-{gpu['position']:08x}-0000-0000-0000-{i:012x})\n"
        for i, profile in enumerate(now.get("mig", {}).get(str(gpu["position"]), [])))


def release(now):
    return int(now.get("driver", "590").split(".")[0])


def dmon(argv, now):
    """The header and the samples, each without the GPU's index."""
    if argv == "dmon -c 1 -s et".split():
        return ["# gpu  sbecc  dbecc    pci  rxpci  txpci \n# Idx   errs   errs   errs   MB/s   MB/s \n",
                "     0      0      3      5      7 "]
    if argv != "dmon -c 2 -s u --gpm-metrics 1,3,4,5,10,11,12,13".split():
        return None
    if release(now) < 471:
        end(0, 'Option "--gpm-metrics" is not recognized.\n')
    names, unit = ([f"id={number}" for number in GPM_IDS], "GPM") if release(now) < 560 else (GPM_NAMES, "GPM:%")
    usual = "     0      0      0      0      -      - "
    return ["# gpu     sm    mem    enc    dec    jpg    ofa " + "".join(f"{name:>10}" for name in names) + "\n"
            "# Idx      %      %      %      %      %      % " + f"{unit:>10}" * 8 + "\n",
            usual + "         -" * 8, usual + "".join(f"{50 + number:10}" for number in GPM_IDS)]


def cell(field, value, now):
    labels = {"fabric.state": "state  ", "fabric.status": "status "}
    return labels.get(field, "") + value if release(now) < 575 and not value.startswith("[") else value


def links(option, position, now):
    count = now.get("links", 18)
    down = range(count) if position in now.get("mig", {}) else now.get("links_down", {}).get(position, [])
    if option == "-R":
        ends = now.get("wiring", {}).get(position, [])
        return enumerate(f"Remote Device 0000{far.upper()}: Link {n}" for far, n in ends)
    if option == "-e":
        errors = ("Replay Errors: 2", "Recovery Errors: 0", "CRC Errors: N/A")
        return [(n, text) for n in range(count) if n not in down for text in errors]
    if len(down) == count and release(now) > 470:
        return []
    return [(n, "<inactive>" if n in down else "26.562 GB/s") for n in range(count)]


def link_report(option, gpu, now):
    lines = "".join(f"\t Link {n}: {text}\n" for n, text in links(option, str(gpu["position"]), now))
    if option == "-s" and not lines:
        lines = "NVML: Unable to retrieve NVLink information as all links are inActive\n"
    return listing(gpu, {}) + lines


def topology(gpus, now):
    def path(a, b):
        linked = any(a["position"] in group and b["position"] in group for group in now.get("nvlinked", []))
        return " X " if a is b else "NV12" if linked else "SYS"
    head = "\t\x1b[4m" + "".join(f"GPU{gpu['index']}\t" for gpu in gpus) + "NIC0\tCPU Affinity\x1b[0m\n"
    return head + "".join(f"GPU{a['index']}\t" + "".join(path(a, b) + "\t" for b in gpus) + "PIX\t0-19\n" for a in gpus)


def main(argv):
    with open(os.environ.get("FAKE_SMI_LOG", os.devnull), "a") as log:
        log.write(json.dumps([os.getpid(), *argv]) + "\n")
    now = scenario()
    if "fail" in now:
        end(*FAILURES[now["fail"]])
    wait_while_hung(None)
    gpus = make_gpus(now)
    known = [field for field in [*FIELDS, "index", "count", "serial", "uuid", "driver_version", "pci.bus_id"]
             if not any(release(now) < since and field.startswith(names) for since, names in FIELDS_SINCE.items())]
    if argv[-2:-1] == ["-i"]:
        gpus, argv = [gpu for gpu in gpus if str(gpu["index"]) in argv[-1].split(",")], argv[:-2]
    time.sleep(now.get("delay", 0) * len(gpus))
    if argv == ["--help-query-gpu"]:
        end(0, "".join(f'"{field}"\nWhat "{field}" means.\n\n' for field in known))
    if argv == ["-q"]:
        end(0, "".join(f"GPU {gpu['pci.bus_id']}\n    Processes\n" + "".join(
            f"        Name : {app['process_name']}\n" for app in now.get("apps", {}).get(str(gpu["position"]), []))
            + "    VBIOS Version : 96.00\n" for gpu in reachable(gpus, now)))
    if argv == ["-L"]:
        end(0, "".join(listing(gpu, now) for gpu in reachable(gpus, now)))
    if argv == ["topo", "-m"]:
        end(0, topology(reachable(gpus, now), now))
    if samples := dmon(argv, now):
        head, *rows = samples
        end(0, head + "".join(f"{gpu['index']:5} {row}\n" for row in rows for gpu in reachable(gpus, now)))
    query, _, fields = argv[0].partition("=")
    is_query = query in ("--query-gpu", "--query-compute-apps", "--query-remapped-rows")
    is_query = is_query and argv[1:] == ["--format=csv,noheader,nounits"]
    if " ".join(argv) not in ("nvlink -s", "nvlink -R", "nvlink -e") and not is_query:
        end(4, f"not a read-only call that this stand-in knows: {argv}\n")
    for field in fields.split(",") if query == "--query-gpu" else []:
        if field not in known:
            end(2, f'Field "{field}" is not a valid field to query.\n\n')
    for gpu in reachable(gpus, now):
        position = gpu["position"]
        wait_while_hung(position)
        if query == "nvlink":
            say(link_report(argv[1], gpu, now))
            continue
        for app in now.get("apps", {}).get(str(position), []) if query == "--query-compute-apps" else [{}]:
            row = [cell(field, str({**gpu, **app}[field]), now) for field in fields.split(",")]
            if query == "--query-remapped-rows":
                row = [{"Yes": "1", "No": "0"}.get(value, value) for value in row]
            say(", ".join(row) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
