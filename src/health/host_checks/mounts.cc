// Disks that are full or have turned read-only, and mounts that do not answer.
#include <algorithm>

#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

constexpr double kAlwaysEnough = 50 * kGib;  // 3% of a scratch disk can be a terabyte

Ruling judge_answer(const Mount& mount) {
  Ruling ruling{mount.type.starts_with("nfs") ? Kind::kNfs : Kind::kStorage, std::nullopt, "silent " + mount.key};
  if (mount.probe_status == Mount::ProbeStatus::kAnswered) ruling.verdict = Verdict::clear();
  if (mount.probe_status != Mount::ProbeStatus::kHung && mount.probe_status != Mount::ProbeStatus::kFailed)
    return ruling;
  ruling.verdict = Verdict::fault({
      .summary = fmt::format("The mount {} {}", mount.path, mount.problem.empty() ? "hangs" : "fails"),
      .evidence = fmt::format("{} ({}): {}", mount.source, mount.type,
                              mount.problem.empty() ? "no answer in time" : mount.problem),
      .remedy = "Check its server or disk and the way to it, or mount it anew. Jobs that touch it will hang or fail.",
      .closes_when = "it answers, or is unmounted",
      .debounce = true,
  });
  return ruling;
}

Verdict judge_space(const Mount& mount) {
  if (mount.probe_status != Mount::ProbeStatus::kAnswered) return Verdict::no_evidence();
  const auto short_of = [&](double share) {
    return mount.available_bytes < std::min(share * mount.total_bytes, kAlwaysEnough * share / 0.03) ||
           mount.free_inodes < share / 3 * mount.inodes;
  };
  if (!short_of(0.05)) return Verdict::clear();
  if (!short_of(0.03) || mount.read_only) return Verdict::unsettled();
  return Verdict::fault({
      .summary = fmt::format("The disk at {} is almost full", mount.path),
      .evidence = fmt::format("{:.1f} of {:.1f} GiB and {} of {} inodes are free", mount.available_bytes / kGib,
                              mount.total_bytes / kGib, mount.free_inodes, mount.inodes),
      .remedy = "Make room on it.",
      .closes_when = "there is room again",
      .debounce = true,
  });
}

}  // namespace

Rulings judge_disks(HostView& view) {
  if (!view.host.mounts) return std::nullopt;
  std::vector<Ruling> rulings;
  for (const Mount& mount : *view.host.mounts) {
    if (mount.remote) continue;
    rulings.push_back(judge_answer(mount));
    rulings.push_back({Kind::kStorage, std::nullopt, "full " + mount.key, judge_space(mount)});
    Ruling& ruling =
        rulings.emplace_back(Ruling{Kind::kStorage, std::nullopt, "read-only " + mount.key, Verdict::clear()});
    if (!mount.read_only) view.expect(std::nullopt, ruling.subject);
    if (!mount.read_only || view.expects(std::nullopt, ruling.subject) == nullptr) continue;
    ruling.verdict = Verdict::fault({
        .action = Action::kInspectHardware,
        .summary = fmt::format("The file system at {} has turned read-only", mount.path),
        .evidence = fmt::format("{} ({}) was writable before", mount.source, mount.type),
        .remedy =
            fmt::format("The kernel does that after a disk error: check the disk and the file system. {}", kIfIntended),
        .closes_when = "it is writable again, or is unmounted",
        .debounce = true,
    });
  }
  for (const Expected& one : view.expected()) {
    if (std::ranges::count(rulings, one.subject, &Ruling::subject) == 0)
      view.state.host.expected.erase(memory_key(view.check, std::nullopt, one.subject));
  }
  return rulings;
}

Rulings judge_mounts(HostView& view) {
  if (!view.host.mounts) return std::nullopt;
  std::vector<Ruling> rulings;
  for (const Mount& mount : *view.host.mounts) {
    if (mount.remote) rulings.push_back(judge_answer(mount));
  }
  return rulings;
}

}  // namespace gpuwitness::health
