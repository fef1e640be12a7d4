"""NVIDIA's real nvidia-smi over the stub NVML library. ./dev test fetches the one and builds the other."""
import os
from pathlib import Path

from harness import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuwitness/nvidia-smi"
STUB = ROOT / "build/stub_nvml"
RELEASES = ["470", "535"]


def version(release):
    return (CACHE / release / "version").read_text().strip()


def use(node, release):
    """Makes it the node's nvidia-smi. It reads the same scenario as the stand-in, and logs its calls alike."""
    node.smi = node.folder / f"nvidia-smi-{release}"
    node.smi.write_text(f"""#!/bin/sh
call="[$$"
for word; do call="$call, \\"$word\\""; done
echo "$call]" >>"$FAKE_SMI_LOG"
STUB_NVML_VERSION={version(release)} LD_LIBRARY_PATH={STUB} exec {CACHE / release}/nvidia-smi "$@"
""")
    node.smi.chmod(0o755)
    # 470 is older than the GPUs that have more than 12 NVLinks.
    node.usual = {"driver": version(release), "links": 12 if release == "470" else 18}
    node.driver()
