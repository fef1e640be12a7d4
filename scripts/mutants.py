"""Breaks one rule at a time, in a copy of its file, and checks that the simulation catches it."""
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
HISTORIES = "20000"


class Mutant(NamedTuple):
    fault: str
    file: str
    right: str
    wrong: str


MUTANTS = [
    Mutant("a reboot is enough, without an answer", "health/events/closing.cc", " || !device_answers(context, incident)", ""),
    Mutant("the log is not read after the answer", "health/events/closing.cc",
           "!incident.repair || !log_is_current(context)", "!incident.repair"),
    Mutant("an answer from before the reset counts", "health/events/closing.cc",
           "slot.live.answered_at >= incident.repair_at", "slot.live.answered_at.has_value()"),
    Mutant("a reboot mends a defect", "health/events/closing.cc", "!needs_another_card ||", "true ||"),
    Mutant("a reload mends a switch", "health/events/closing.cc", "(needs_boot || incident.repair)", "incident.repair"),
    Mutant("a reboot goes unnoticed", "health/events/closing.cc", "note_repair(incident, ClosedBy::kReboot, 0ms);", ""),
    Mutant("quiet time goes by the wall clock", "health/events/closing.cc",
           "*log_through - incident.quiet_since", "context.now.wall - incident.last_seen"),
    Mutant("None alone is evidence of a reset", "health/gpu_checks/observation.cc", " && incident.demand_observed) ", ") "),
    Mutant("a forged line counts as a repair", "health/events/kernel_events.cc",
           "if (event.injected || event.role", "if (event.role"),
    Mutant("a new fault leaves the repair standing", "health/events/kernel_events.cc", "    incident.repair.reset();\n", ""),
    Mutant("incidents stay behind when a card moves", "health/inventory/inventory.cc", "incident.pci = moved->pci;", ""),
    Mutant("a drill withdraws its GPU", "health/report.cc",
           "if (incident.drill || incident.replay", "if (incident.replay"),
    Mutant("a slow nvidia-smi withdraws every GPU", "health/gpu_checks/unresponsive.cc", "!alone);", "false);"),
    Mutant("one slow answer is a hang", "health/gpu_checks/observation.cc",
           "hangs && others_answer ? one_more(context, live.hangs_alone) : 0;",
           "live.hangs = hangs && others_answer ? 3 : 0;"),
    Mutant("any record's later lines count", "sources/kernel_log/parser/parser.cc",
           "if (has_trusted_later_lines(message)) parse_later_lines(rest, place, sink);",
           "parse_later_lines(rest, place, sink);"),
    Mutant("lost state is a repair", "health/inherited.cc", "if (!context.state.is_new) return;", "return;"),
    Mutant("GPUs take nvidia-smi's numbers", "health/inventory/numbering.cc", "if (now || passed_on)",
           "if (now) slot.index = now; if (now || passed_on)"),
    Mutant("a repair is not stored", "health/state_json.cc", '  f("repair", v.repair);\n', ""),
    Mutant("counts are not stored", "health/state_json.cc", '  f("event_counts", v.event_counts);\n', ""),
    Mutant("ids come from the clock", "health/events/kernel_events.cc",
           "key, event.origin,", "key, context.now.uptime.count(),"),
    Mutant("/metrics shows unknown as healthy", "outputs/http/metrics.cc", "if (gpu.health != Health::kUnknown) out", "out"),
    Mutant("the plugin ignores in_service", "outputs/device_plugin/device_list.cc", "device.healthy && gpu.in_service", "device.healthy"),
]


def commands() -> tuple[dict[str, list[str]], list[str]]:
    """How the build compiles each file, and how it links the simulation."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    last = subprocess.check_output(["ninja", "-t", "commands", "simulation"], cwd=BUILD, text=True).splitlines()[-1]
    return {one["file"]: shlex.split(one["command"]) for one in entries}, shlex.split(last.split("&&")[1])


def verdict(mutant: Mutant, folder: Path, compiler: list[str], linker: list[str]) -> str | None:
    text = (ROOT / "src" / mutant.file).read_text()
    if text.count(mutant.right) != 1:
        sys.exit(f"src/{mutant.file} no longer has this exactly once; mend scripts/mutants.py: {mutant.right}")
    (folder / "mutant.cc").write_text(text.replace(mutant.right, mutant.wrong))
    subprocess.run([*compiler[:compiler.index("-o")], "-w", "-O0", "-c", "mutant.cc"], cwd=folder, check=True)
    # An object on the command line comes before the same symbols in a library.
    subprocess.run([linker[0], folder / "mutant.o", *linker[1:], "-o", folder / "simulation"], cwd=BUILD, check=True,
                   capture_output=True)
    story = subprocess.run([folder / "simulation", HISTORIES], capture_output=True, text=True).stdout
    found = re.search(r'seed \d+ breaks ".*"', story)
    return found[0] if found else None


def main() -> int:
    compilers, linker = commands()
    missed = 0
    for mutant in MUTANTS:
        with tempfile.TemporaryDirectory() as folder:
            caught = verdict(mutant, Path(folder), compilers[str(ROOT / "src" / mutant.file)], linker)
        missed += caught is None
        print(f"{mutant.fault:<42}{caught or 'NOT CAUGHT'}", flush=True)
    print(f"mutants: {len(MUTANTS) - missed} caught, {missed} missed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
