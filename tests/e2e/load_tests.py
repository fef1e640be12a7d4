"""Stand-ins for a load test."""
from harness import replace

OK = ["OK"] * 8


def printing(node, text, status=0):
    replace(node.folder / "printed", text)
    return f"cat {node.folder}/printed; exit {status}"


def uuid_line(gpu):
    return f"GPU 0: H100 (UUID: GPU-{gpu:08x}-0000-0000-0000-{gpu:012x})\n"


def burn(*verdicts, rates=None, errors=None, head=""):
    rates = rates or [18000] * len(verdicts)
    counts = " - ".join(f"{800 if rate else 0} ({rate} Gflop/s)" for rate in rates)
    progress = f"\r100.0%  proc'd: {counts}   errors: {'- '.join(errors or ['0 '] * len(verdicts))}  temps: 60 C\n"
    return (f"Burning for 60 seconds.\n{head}{progress}\nTested {len(verdicts)} GPUs:\n"
            + "".join(f"\tGPU {gpu}: {verdict}\n" for gpu, verdict in enumerate(verdicts)))
