"""The files that NVIDIA's GPU Operator leaves on a node, with a stand-in for its nvidia-ctk."""
import shutil

from harness import ROOT, replace

TOOLKIT = "usr/local/nvidia/toolkit"
VALIDATIONS = "run/nvidia/validations"
DRIVER = "run/nvidia/driver"
OWN_KIND = "gpuwitness.device-plugin/gpu"


def install_ctk(folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests/tools/fake_nvidia_ctk.py", folder / "nvidia-ctk")
    (folder / "nvidia-cdi-hook").touch()


def install_toolkit(root, mode="cdi"):
    """`mode` is "cdi" under the Operator's default cdi.enabled=true, and "auto" without it."""
    install_ctk(root / TOOLKIT)
    replace(root / TOOLKIT / ".config/nvidia-container-runtime/config.toml",
            f'[nvidia-container-runtime]\n  mode = "{mode}"\n\n  [nvidia-container-runtime.modes.cdi]\n'
            '    default-kind = "management.nvidia.com/gpu"\n')
    (root / VALIDATIONS).mkdir(parents=True, exist_ok=True)


def validate(root, driver="590.48.01"):
    for library in (root / DRIVER).glob("libcuda.so.*"):
        library.unlink()
    replace(root / DRIVER / f"libcuda.so.{driver}", driver)
    replace(root / VALIDATIONS / "driver-ready",
            f"IS_HOST_DRIVER=false\nNVIDIA_DRIVER_ROOT=/{DRIVER}\nDRIVER_ROOT_CTR_PATH=/driver-root\n"
            "NVIDIA_DEV_ROOT=/\nDEV_ROOT_CTR_PATH=/host\n")
    replace(root / VALIDATIONS / "toolkit-ready", "")
