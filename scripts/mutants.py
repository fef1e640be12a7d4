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
    Mutant("a reboot is enough, without an answer", "health/events/closing.cc",
           " && answers_after_repair(context, incident)", ""),
    Mutant("the log is not read after the answer", "health/events/closing.cc",
           "incident.may_be_repaired() && log_is_current(context)", "incident.may_be_repaired()"),
    Mutant("an answer from before the reset counts", "health/events/closing.cc",
           " && *slot.live.answered_at >= incident.repair.at", ".has_value()"),
    Mutant("a reboot mends a defect", "health/events/closing.cc", "!needs_inspection ||", "true ||"),
    Mutant("a reload mends a switch", "health/events/repair.cc", "needs_reboot(incident) || incident", "incident"),
    Mutant("a reboot goes unnoticed", "health/boot.cc", "note_repair(context, incident, ClosedBy::kReboot, 0ms);", ""),
    Mutant("quiet time goes by the wall clock", "health/events/closing.cc",
           "has_been_quiet(context.state, incident)", "context.now.wall - incident.last_seen >= kQuietTime"),
    Mutant("None alone is evidence of a reset", "health/events/repair.cc", "is_demanded && started >=", "started >="),
    Mutant("a forged line counts as a repair", "health/events/good_news.cc", "if (event.injected) return;", ""),
    Mutant("a new fault leaves the repair standing", "health/events/raising.cc", "cancel_repair(incident);", ""),
    Mutant("incidents stay behind when a card moves", "health/inventory/inventory.cc",
           "incident.pci = moved->pci;", ""),
    Mutant("a drill withdraws its GPU", "health/report.cc",
           " || incident.drill || incident.replay", " || incident.replay"),
    Mutant("a slow nvidia-smi withdraws every GPU", "health/gpu_checks/unresponsive.cc",
           "hangs_alone ? Grounds::kSufficient : Grounds::kAlertOnly", "Grounds::kSufficient"),
    Mutant("one slow answer is a hang", "health/gpu_checks/contact.cc",
           "is_hung && others_answer ? count_in_a_row(context, misses.hung_alone) : 0;",
           "misses.hung = is_hung && others_answer ? 3 : 0;"),
    Mutant("any record's later lines count", "sources/kernel_log/parser/parser.cc",
           "if (has_trusted_later_lines(message)) parse_later_lines(rest, place, sink);",
           "parse_later_lines(rest, place, sink);"),
    Mutant("lost state is a repair", "health/inherited.cc", "if (!context.state.is_new) return;", "return;"),
    Mutant("GPUs take nvidia-smi's numbers", "health/inventory/numbering.cc", "if (listed || has_passed_on)",
           "if (listed) slot.index = listed; if (listed || has_passed_on)"),
    Mutant("a repair is not stored", "health/state_json.cc", '  f("repair", repair);\n', ""),
    Mutant("counts are not stored", "health/state_json.cc", '  f("event_counts", v.event_counts);\n', ""),
    Mutant("ids come from the clock", "health/events/raising.cc",
           "key, event.origin,", "key, context.now.uptime.count(),"),
    Mutant("/metrics shows unknown as healthy", "outputs/http/metrics.cc",
           "if (gpu.health != Health::kUnknown) out", "out"),
    Mutant("the plugin ignores in_service", "outputs/device_plugin/device_list.cc",
           "device.healthy && gpu.in_service", "device.healthy"),
]


def commands() -> tuple[dict[Path, list[str]], list[str]]:
    """How the build compiles each unit, and how it links the simulation."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    last = subprocess.check_output(["ninja", "-t", "commands", "simulation"], cwd=BUILD, text=True).splitlines()[-1]
    return {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}, shlex.split(last.split("&&")[1])


def unit_of(source: Path, units: list[Path]) -> Path:
    """The file itself, or the unit that CMake made of its folder."""
    return source if source in units else next(
        unit for unit in units if unit.parent.name == "Unity" and f'"{source}"' in unit.read_text())


def verdict(mutant: Mutant, folder: Path, compilers: dict[Path, list[str]], linker: list[str]) -> str | None:
    source = ROOT / "src" / mutant.file
    text = source.read_text()
    if text.count(mutant.right) != 1:
        sys.exit(f"src/{mutant.file} no longer has this exactly once; mend scripts/mutants.py: {mutant.right}")
    (folder / "mutant.cc").write_text(text.replace(mutant.right, mutant.wrong))
    unit = unit_of(source, list(compilers))
    unit_text = f'#include "{source}"' if unit == source else unit.read_text()
    (folder / "unit.cc").write_text(unit_text.replace(str(source), str(folder / "mutant.cc")))
    compiler = compilers[unit]
    subprocess.run([*compiler[:compiler.index("-o")], "-w", "-O0", "-c", "unit.cc"], cwd=folder, check=True)
    # An object on the command line comes before the same symbols in a library.
    subprocess.run([linker[0], folder / "unit.o", *linker[1:], "-o", folder / "simulation"], cwd=BUILD, check=True,
                   capture_output=True)
    story = subprocess.run([folder / "simulation", HISTORIES], capture_output=True, text=True).stdout
    found = re.search(r'seed \d+ breaks ".*"', story)
    return found[0] if found else None


def main() -> int:
    compilers, linker = commands()
    missed = 0
    for mutant in MUTANTS:
        with tempfile.TemporaryDirectory() as folder:
            caught = verdict(mutant, Path(folder), compilers, linker)
        missed += caught is None
        print(f"{mutant.fault:<42}{caught or 'NOT CAUGHT'}", flush=True)
    print(f"mutants: {len(MUTANTS) - missed} caught, {missed} missed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
