#include "sources/host/mounts.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "platform/os/files.h"
#include "sources/host/mount_helper.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr size_t kMaxMounts = 64;
constexpr std::string_view kDisks[] = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs"};
// Not autofs, which a question would make mount.
constexpr std::string_view kRemote[] = {"nfs",  "nfs4",   "cifs",  "smb3",     "ceph", "lustre", "beegfs",
                                        "gpfs", "wekafs", "panfs", "virtiofs", "9p",   "fuse",   "fuseblk"};

// The table writes a space as \040.
std::string unescaped(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text.size() >= 4 && text[0] == '\\' ? parse_integer<uint8_t>(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 4 : 1);
  }
  return plain;
}

bool is_a_pods(std::string_view point) {
  return contains(point, "/pods/") || contains(point, "/plugins/kubernetes.io/");
}

// A FUSE file system lives and dies with a program. If that is a pod's or a user's, its death is no fault of the node.
bool is_a_tenants_fuse(std::string_view type, std::string_view point, const std::vector<std::string_view>& flags) {
  const bool of_a_user = std::ranges::any_of(flags, [](std::string_view flag) {
    return consume(flag, "user_id=") && parse_integer<uint32_t>(flag) >= kFirstLoginUid;
  });
  return type.starts_with("fuse") && (of_a_user || is_a_pods(point));
}

void take(const MountAnswer& answer, Mount& mount) {
  // A mount that this user may not see, or that is not under the host root, says nothing.
  if (answer.error == EACCES || answer.error == EPERM || answer.error == ENOENT || answer.error == ENOSYS) return;
  mount.probe_status = answer.error == 0 ? Mount::ProbeStatus::kAnswered : Mount::ProbeStatus::kFailed;
  if (answer.error != 0) mount.problem = os::error_text(answer.error);
  mount.total_bytes = answer.total_bytes;
  mount.available_bytes = answer.available_bytes;
  mount.inodes = answer.inodes;
  mount.free_inodes = answer.free_inodes;
}

}  // namespace

// "36 35 98:0 /root /point rw,noatime shared:1 - ext4 /dev/sda1 rw,errors=remount-ro"
std::vector<MountReader::Entry> MountReader::list(std::string_view table) const {
  std::map<std::string, Entry> by_point;
  for (const std::string_view line : split(table, "\n")) {
    const auto own = split(before(line, " - "), " ");
    const auto system = split(after(line, " - "), " ");
    if (own.size() < 5 || system.size() < 3) continue;
    const std::string point = unescaped(own[4]);
    // Only the topmost of several mounts on one folder can be asked.
    by_point.erase(point);
    const bool remote = std::ranges::count(kRemote, before(system[0], ".")) > 0;
    if (!remote && std::ranges::count(kDisks, system[0]) == 0) continue;
    const auto flags = split(system[2], ",");
    if (is_a_tenants_fuse(system[0], point, flags)) continue;
    by_point[point] = {{.path = sanitize(point, 300),
                        .key = sanitize(is_a_pods(point) ? unescaped(system[1]) : point, 300),
                        .source = sanitize(unescaped(system[1]), 200),
                        .type = sanitize(system[0], 40),
                        .remote = remote,
                        .read_only = flags[0] == "ro" || std::ranges::count(flags, "emergency_ro") > 0},
                       options_.host_root == "/" ? point : options_.host_root + point,
                       std::string(own[2])};
  }
  std::vector<Entry> entries;
  entries.reserve(by_point.size());
  for (auto& [point, entry] : by_point) entries.push_back(std::move(entry));
  std::ranges::stable_sort(entries, {}, [](const Entry& one) { return one.path.size(); });
  std::set<std::string> devices;
  std::set<std::string> keys;
  // How full a pod's own volume is, is that pod's business.
  std::erase_if(entries, [&](const Entry& one) {
    return !devices.insert(one.device).second || !keys.insert(one.mount.key).second ||
           (!one.mount.remote && is_a_pods(one.path));
  });
  entries.resize(std::min(entries.size(), kMaxMounts));
  return entries;
}

// One child for each group. It answers in order, so the first mount without an answer is the one that holds it.
void MountReader::ask(const std::vector<std::vector<Entry*>>& groups) {
  std::vector<os::Job> jobs;
  for (const auto& group : groups) {
    std::string target;
    std::vector<std::string> paths;
    for (const Entry* one : group) {
      target += one->device + one->path + "\n";
      paths.push_back(one->path);
    }
    jobs.push_back({target, ask_mounts(paths)});
  }
  const auto outputs = subprocess_.run_all(jobs, options_.timeout);
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto answers = read_mount_answers(outputs[i].out);
    for (size_t n = 0; n < groups[i].size(); ++n) {
      Entry& entry = *groups[i][n];
      if (n < answers.size()) {
        take(answers[n], entry.mount);
        suspects_.erase(entry.device);
      } else if (outputs[i].hung()) {
        suspects_.insert(entry.device);
        if (groups[i].size() == 1) entry.mount.probe_status = Mount::ProbeStatus::kHung;
      }
    }
  }
}

std::optional<std::vector<Mount>> MountReader::read() {
  // The first process's, since a container's own table is another.
  auto table = os::read_start(os::join_path(options_.host_root, "proc/1/mountinfo"), 1 << 24);
  if (!table) table = os::read_start(os::join_path(options_.host_root, "proc/self/mountinfo"), 1 << 24);
  if (!table) return std::nullopt;
  std::vector<Entry> entries = list(*table);
  std::erase_if(entries, [&](const Entry& one) {
    return !options_.host.checks(one.mount.remote ? Check::kMounts : Check::kDisks);
  });
  std::erase_if(suspects_,
                [&](const std::string& device) { return std::ranges::count(entries, device, &Entry::device) == 0; });

  std::vector<Entry*> trusted;
  for (Entry& entry : entries) {
    if (!suspects_.contains(entry.device)) trusted.push_back(&entry);
  }
  if (options_.probe && !trusted.empty()) ask({trusted});
  std::vector<std::vector<Entry*>> alone;
  for (Entry& entry : entries) {
    if (suspects_.contains(entry.device) && entry.mount.probe_status == Mount::ProbeStatus::kUnknown)
      alone.push_back({&entry});
  }
  ask(alone);

  std::vector<Mount> mounts;
  mounts.reserve(entries.size());
  for (Entry& entry : entries) mounts.push_back(std::move(entry.mount));
  return mounts;
}

}  // namespace gpuwitness::host
