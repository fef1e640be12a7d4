// What `explain` adds about a code. NVIDIA's advice is that of its Xid catalog.
#include <algorithm>

#include "catalog/catalog.h"

namespace gpuwitness::catalog {
namespace {

struct Note {
  int first_code;
  int last_code;
  std::string_view text;
};

// clang-format off
constexpr Note kXidNotes[] = {
    {13, 13, "One fault prints hundreds of lines. Suspect the GPU only if different programs fail on the same GPC and TPC."},
    {31, 31, "Usually a bad pointer in the program. On many nodes at once, suspect the driver version."},
    {32, 32, "NVIDIA advises only a restart of the program. It is a warning here because a faulty PCIe link causes it too."},
    {38, 38, "NVIDIA advises no action now, but a call to its support. It is a warning here so that someone learns of it."},
    {43, 43, "NVIDIA advises no action on the GPU. It counts as a program's fault here because that program has stopped."},
    {44, 44, "NVIDIA advises no action now, but a call to its support. It is a warning here so that someone learns of it."},
    {45, 45, "Follows Ctrl-C, SIGKILL and most fatal Xids. Look at what came before it."},
    {48, 48, "Usually comes with 63 or 64, which say whether the memory could be retired."},
    {63, 63, "NVIDIA advises no action. It is a warning here because the faulty memory stays in use until the next reset."},
    {64, 64, "NVIDIA advises a reset and then its support. The GPU stays out of service here because no reset replaces the "
             "faulty memory that could not be retired."},
    {74, 74, "NVIDIA's advice depends on register bits in the line. It is always fatal here because the jobs that use the "
             "link fail either way. Healthy GPUs print it too when the GPU at the other end of the link dies."},
    {79, 79, "May need a full power cycle. The process in the line noticed the fault and rarely caused it."},
    {80, 80, "NVIDIA advises only a restart of the program. It is a warning here because a faulty PCIe link causes it too."},
    {92, 92, "NVIDIA advises no action now, but a call to its support. It is a warning here because a high rate of "
             "corrected errors often comes before uncorrectable ones."},
    {94, 94, "NVIDIA advises only a restart of the program. It is a warning here because the memory error behind it is real."},
    {109, 109, "A program can cause it. If that is common at your site, lower it with --policy."},
    {110, 110, "NVIDIA advises a reset. The action is a reboot here because only a power cycle clears the lockdown."},
    {119, 119, "nvidia-smi may go on showing plausible, frozen values. NVIDIA advises a reset. The action is a reboot here "
               "because a reset needs the firmware that has stopped answering, and often fails."},
    {120, 120, "NVIDIA advises a reset. The action is a reboot here because a reset needs the firmware that has crashed, "
               "and often fails."},
    {121, 121, "NVIDIA advises no action now, but a call to its support. It is a warning here so that someone learns of it."},
    {137, 137, "NVIDIA advises no action on the GPU. It counts as a program's fault here because that program has stopped."},
    {144, 150, "The line decides. Subcodes that NVIDIA says to ignore are only recorded. Any other line that says Nonfatal is "
               "a warning, because NVIDIA advises an investigation. A Fatal line for which NVIDIA advises a reset is fatal."},
    {154, 154, "Judged by the new value: 0x0 is good news; 0x1 and 0x4 ask for a reset; 0x3 (Drain P2P) and 0x5 are warnings; "
               "0x2 asks for a reboot, and every GPU of the node prints it."},
    {157, 157, "NVIDIA advises no action now, but a call to its support. It is a warning here because the GPU has no spare left."},
    {160, 161, "NVIDIA advises no action now, but an investigation. It is a warning here because the GPU's memory has a fault."},
    {163, 163, "NVIDIA advises a reset only if you want power smoothing back. It is only recorded here because the GPU works."},
    {175, 175, "Newer drivers print it in place of 119."},
};
// clang-format on

}  // namespace

std::string_view note(Kind kind, std::optional<int> code) {
  if (kind == Kind::kSxid) return "The word in the line, Fatal or Non-fatal, outranks this entry.";
  if (!code) return {};
  const auto* found = std::ranges::find_if(
      kXidNotes, [&](const Note& row) { return *code >= row.first_code && *code <= row.last_code; });
  return found == std::end(kXidNotes) ? std::string_view() : found->text;
}

}  // namespace gpuwitness::catalog
