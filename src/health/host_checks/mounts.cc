// Disks that are full or have turned read-only, and mounts that do not answer.
#include <algorithm>

#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

// A disk is short of room with less than this free. The bytes cap the share, as 3% of a scratch disk can be a terabyte.
struct FreeRoom {
  double share_of_bytes;
  double max_bytes;
  double share_of_inodes;
};
constexpr FreeRoom kAlmostFull{0.03, 50 * kGib, 0.01};
constexpr FreeRoom kRoomAgain{0.05, 50 * kGib * 5 / 3, 0.05 / 3};

bool has_less_than(const Mount& mount, const FreeRoom& room) {
  return mount.available_bytes < std::min(room.share_of_bytes * mount.total_bytes, room.max_bytes) ||
         mount.free_inodes < room.share_of_inodes * mount.inodes;
}

Verdict judge_mount_answers(const Mount& mount) {
  if (mount.probe_status == Mount::ProbeStatus::kAnswered) return Verdict::clear();
  if (mount.probe_status == Mount::ProbeStatus::kUnknown) return Verdict::no_evidence();
  const bool hangs = mount.problem.empty();
  return Verdict::fault({
      .reason = hangs ? catalog::Reason("mount_hangs") : catalog::Reason("mount_fails"),
      .arguments = {{"path", mount.path}},
      .evidence = fmt::format("{} ({}): {}", mount.source, mount.type, hangs ? "no answer in time" : mount.problem),
      .debounce = true,
  });
}

Ruling rule_on_answer(const Mount& mount) {
  const Kind kind = mount.type.starts_with("nfs") ? Kind::kNfs : Kind::kStorage;
  return {{kind, std::nullopt, "silent " + mount.key}, judge_mount_answers(mount)};
}

Verdict judge_space(const Mount& mount) {
  if (mount.probe_status != Mount::ProbeStatus::kAnswered) return Verdict::no_evidence();
  if (!has_less_than(mount, kRoomAgain)) return Verdict::clear();
  if (!has_less_than(mount, kAlmostFull) || mount.read_only) return Verdict::unsettled();
  return Verdict::fault({
      .reason = "disk_full",
      .arguments = {{"path", mount.path}},
      .evidence = fmt::format("{:.1f} of {:.1f} GiB and {} of {} inodes are free", mount.available_bytes / kGib,
                              mount.total_bytes / kGib, mount.free_inodes, mount.inodes),
      .debounce = true,
  });
}

// Only a file system that has been writable can turn read-only.
Ruling rule_on_writing(HostView& view, const Mount& mount) {
  const ConditionKey condition{Kind::kStorage, std::nullopt, "read-only " + mount.key};
  if (!mount.read_only) view.expect(std::nullopt, condition.subject);
  if (!mount.read_only || !view.expects(std::nullopt, condition.subject)) return {condition, Verdict::clear()};
  return {condition, Verdict::fault({
                         .reason = "disk_read_only",
                         .arguments = {{"path", mount.path}},
                         .action = Action::kInspectHardware,
                         .evidence = fmt::format("{} ({}) was writable before", mount.source, mount.type),
                         .debounce = true,
                     })};
}

}  // namespace

Rulings judge_disks(HostView& view) {
  if (!view.host.mounts) return std::nullopt;
  std::vector<Ruling> rulings;
  for (const Mount& mount : *view.host.mounts) {
    if (mount.remote) continue;
    rulings.push_back(rule_on_answer(mount));
    rulings.push_back({{Kind::kStorage, std::nullopt, "full " + mount.key}, judge_space(mount)});
    rulings.push_back(rule_on_writing(view, mount));
  }
  for (const Expected& disk : view.all_expected()) {
    const auto is_about_it = [&](const Ruling& ruling) { return ruling.condition.subject == disk.subject; };
    if (std::ranges::none_of(rulings, is_about_it)) view.forget(disk);  // it has been unmounted
  }
  return rulings;
}

Rulings judge_mounts(HostView& view) {
  if (!view.host.mounts) return std::nullopt;
  std::vector<Ruling> rulings;
  for (const Mount& mount : *view.host.mounts) {
    if (mount.remote) rulings.push_back(rule_on_answer(mount));
  }
  return rulings;
}

}  // namespace gpuwitness::health
