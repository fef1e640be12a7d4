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
constexpr size_t kMaxTableBytes = 1 << 24;
constexpr std::string_view kDiskTypes[] = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs"};
// Not autofs, as statvfs() on it would trigger the mount.
constexpr std::string_view kRemoteTypes[] = {"nfs",  "nfs4",   "cifs",  "smb3",     "ceph", "lustre", "beegfs",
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

bool is_pod_volume(std::string_view point) {
  return contains(point, "/pods/") || contains(point, "/plugins/kubernetes.io/");
}

// A FUSE file system lives and dies with a program. If that is a pod's or a user's, its death is no fault of the node.
bool is_tenant_fuse(std::string_view type, std::string_view point, const std::vector<std::string_view>& flags) {
  const bool is_of_login_user = std::ranges::any_of(flags, [](std::string_view flag) {
    return flag.starts_with("user_id=") && parse_integer<uint32_t>(after(flag, "=")).value_or(0) >= kFirstLoginUid;
  });
  return type.starts_with("fuse") && (is_of_login_user || is_pod_volume(point));
}

void store_answer(const MountAnswer& answer, Mount& mount) {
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

// The disks and network mounts in a mountinfo file, by their mount point. A line reads:
//   36 35 98:0 /root /point rw,noatime shared:1 - ext4 /dev/sda1 rw,errors=remount-ro
std::map<std::string, MountReader::Entry> MountReader::parse_table(std::string_view table) const {
  std::map<std::string, Entry> by_point;
  for (const std::string_view line : split(table, "\n")) {
    const auto of_mount = split(before(line, " - "), " ");
    const auto of_file_system = split(after(line, " - "), " ");
    if (of_mount.size() < 5 || of_file_system.size() < 3) continue;
    const std::string point = unescaped(of_mount[4]);
    const std::string_view type = of_file_system[0];
    // Only the topmost of several mounts on one folder can be reached.
    by_point.erase(point);
    const bool remote = std::ranges::count(kRemoteTypes, before(type, ".")) > 0;
    if (!remote && std::ranges::count(kDiskTypes, type) == 0) continue;
    const auto flags = split(of_file_system[2], ",");
    if (is_tenant_fuse(type, point, flags)) continue;
    const std::string source = unescaped(of_file_system[1]);
    by_point[point] = {.mount = {.path = sanitize(point, 300),
                                 .key = sanitize(is_pod_volume(point) ? source : point, 300),
                                 .source = sanitize(source, 200),
                                 .type = sanitize(type, 40),
                                 .remote = remote,
                                 .read_only = flags[0] == "ro" || std::ranges::count(flags, "emergency_ro") > 0},
                       .path = options_.host_root == "/" ? point : options_.host_root + point,
                       .device = std::string(of_mount[2])};
  }
  return by_point;
}

// The mounts to check: each file system once, at its shortest path.
std::vector<MountReader::Entry> MountReader::select(std::string_view table) const {
  std::vector<Entry> all;
  for (auto& [point, entry] : parse_table(table)) all.push_back(std::move(entry));
  std::ranges::stable_sort(all, {}, [](const Entry& entry) { return entry.path.size(); });

  std::vector<Entry> selected;
  std::set<std::string> devices;
  std::set<std::string> keys;
  for (Entry& entry : all) {
    const bool is_new_device = devices.insert(entry.device).second;
    if (!is_new_device) continue;
    const bool is_new_key = keys.insert(entry.mount.key).second;
    const bool is_local_pod_volume = !entry.mount.remote && is_pod_volume(entry.path);  // a full one harms only its pod
    if (is_new_key && !is_local_pod_volume && selected.size() < kMaxMounts) selected.push_back(std::move(entry));
  }
  std::erase_if(selected, [&](const Entry& entry) {
    return !options_.host.checks(entry.mount.remote ? Check::kMounts : Check::kDisks);
  });
  return selected;
}

// Runs one child for each group, side by side.
void MountReader::ask(const std::vector<Group>& groups) {
  std::vector<os::Job> jobs;
  for (const Group& group : groups) {
    std::string target;
    std::vector<std::string> paths;
    for (const Entry* entry : group) {
      target += entry->device + entry->path + "\n";
      paths.push_back(entry->path);
    }
    jobs.push_back({.target = target, .argv = ask_mounts(paths), .logs_arguments = true});
  }
  const auto outputs = subprocess_.run_all(jobs, options_.timeout);
  for (size_t i = 0; i < groups.size(); ++i) store_output(outputs[i], groups[i]);
}

// A child answers in order. If it hangs, each mount that it has not answered for becomes a suspect, and only a mount
// that was asked on its own is called hung.
void MountReader::store_output(const os::Output& output, const Group& group) {
  const auto answers = read_mount_answers(output.out);
  for (size_t i = 0; i < group.size(); ++i) {
    Entry& entry = *group[i];
    if (i < answers.size()) {
      store_answer(answers[i], entry.mount);
      suspects_.erase(entry.device);
    } else if (output.hung()) {
      suspects_.insert(entry.device);
      if (group.size() == 1) entry.mount.probe_status = Mount::ProbeStatus::kHung;
    }
  }
}

std::optional<std::vector<Mount>> MountReader::read() {
  // The table of process 1 is the node's. This process may be in a container, with a table of its own.
  auto table = os::read_start(os::join_path(options_.host_root, "proc/1/mountinfo"), kMaxTableBytes);
  if (!table) table = os::read_start(os::join_path(options_.host_root, "proc/self/mountinfo"), kMaxTableBytes);
  if (!table) return std::nullopt;
  if (*table != last_table_) {
    selected_ = select(*table);
    last_table_ = std::move(*table);
  }
  std::vector<Entry> entries = selected_;
  std::erase_if(suspects_,
                [&](const std::string& device) { return std::ranges::count(entries, device, &Entry::device) == 0; });

  Group trusted;
  for (Entry& entry : entries) {
    if (!suspects_.contains(entry.device)) trusted.push_back(&entry);
  }
  if (options_.probe && !trusted.empty()) ask({trusted});
  std::vector<Group> singles;
  for (Entry& entry : entries) {
    if (suspects_.contains(entry.device) && entry.mount.probe_status == Mount::ProbeStatus::kUnknown)
      singles.push_back({&entry});
  }
  ask(singles);

  std::vector<Mount> mounts;
  mounts.reserve(entries.size());
  for (Entry& entry : entries) mounts.push_back(std::move(entry.mount));
  return mounts;
}

}  // namespace gpuwitness::host
