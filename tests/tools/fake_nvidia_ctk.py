#!/usr/bin/python3
"""A stand-in for `nvidia-ctk cdi generate`, for the GPUs of fake_nvidia_smi.py's scenario.

The specification mounts the driver's library, and for each GPU the file gpu-INDEX of the driver's root. Like the real
program it fails for all GPUs if it meets one that is lost. With the scenario's "ctk": "old" it lacks --device-id, as
toolkits before 1.19 do; with "hang" it never ends.
"""
import argparse
import json
import os
import sys
import time
from pathlib import Path

scenario_file = Path(os.environ["FAKE_SMI_SCENARIO"])
scenario = json.loads(scenario_file.read_text())
if "FAKE_SMI_LOG" in os.environ:
    with scenario_file.with_name("ctk-calls").open("a") as calls:
        print(json.dumps(sys.argv[1:]), file=calls)

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("output", "vendor", "device-name-strategy", "driver-root", "dev-root", "nvidia-cdi-hook-path"):
    parser.add_argument(f"--{flag}", default="")
if scenario.get("ctk") != "old":
    parser.add_argument("--device-id", action="append")
assert sys.argv[1:3] == ["cdi", "generate"]
flags = parser.parse_args(sys.argv[3:])
assert flags.device_name_strategy == "uuid"

if scenario.get("ctk") == "hang":
    time.sleep(600)
gpus = [int(index) for index in vars(flags).get("device_id") or range(scenario["count"])]
if set(gpus) & set(scenario.get("lost", [])):
    sys.exit('level=info msg="Auto-detected mode"\nlevel=error msg="failed to generate CDI spec: GPU is lost"')


def mounts(name):
    return {"mounts": [{"hostPath": f"{flags.driver_root}/{name}", "containerPath": f"/nvidia/{name}",
                        "options": ["ro", "bind"]}]}


output = Path(flags.output)
output.parent.mkdir(parents=True, exist_ok=True)
draft = output.with_suffix(".tmp")
draft.write_text(json.dumps({
    "cdiVersion": "0.5.0", "kind": f"{flags.vendor}/gpu",
    "devices": [{"name": f"GPU-{gpu:08x}-0000-0000-0000-{gpu:012x}", "containerEdits": mounts(f"gpu-{gpu}")}
                for gpu in gpus],
    "containerEdits": mounts(f"libcuda.so.{scenario.get('driver', '590.48.01')}")}))
draft.chmod(0o644)
draft.replace(output)
