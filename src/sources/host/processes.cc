#include "sources/host/processes.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr int kScanPeriod = 5;  // in calls of stuck()
constexpr size_t kMaxStuck = 64;
constexpr std::string_view kFabricManager = "nv-fabricmanage";  // the kernel keeps 15 letters
constexpr std::string_view kDriverFunctions[] = {"nv_",        "_nv0",    "nvidia_", "uvm_",
                                                 "os_acquire", "os_wait", "rm_",     "nvkms_"};

struct Task {
  std::string name;
  char state = 0;
};

// `task` is a folder below `proc`. Its stat file reads "4711 (a name) D ...".
Task read_task(const os::Folder& proc, const std::string& task) {
  const std::string line = proc.read_start(task + "/stat", 128);
  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  if (open == std::string::npos || close == std::string::npos || close < open || close + 2 >= line.size()) return {};
  return {line.substr(open + 1, close - open - 1), line[close + 2]};
}

std::vector<std::string> list_pids(const std::string& folder) {
  auto names = os::list_folder(folder).value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return !is_digit(name[0]); });
  return names;
}

// Anyone can give a process any name. A service runs as root or a system user, and in a pod it is privileged.
bool is_tenant_process(const std::string& folder) {
  constexpr uint64_t kSysAdmin = uint64_t{1} << 21;
  const std::string status = os::read_value(folder + "/status").value_or("");
  std::string_view uid = after(status, "\nUid:\t");
  if (consume_integer<uint32_t>(uid).value_or(0) >= kFirstLoginUid) return true;
  std::string_view capabilities = after(status, "\nCapEff:\t");
  const bool privileged = (consume_integer<uint64_t>(capabilities, 16).value_or(kSysAdmin) & kSysAdmin) != 0;
  return !privileged && contains(os::read_value(folder + "/cgroup").value_or(""), "kubepods");
}

// The driver's function in which a thread waits. It is empty if the thread waits elsewhere, and absent if this user may
// not see where.
std::optional<std::string> place_in_driver(const std::string& folder) {
  const std::string stack = os::read_value(folder + "/stack").value_or("");
  for (const std::string_view line : split(stack, "\n")) {
    if (contains(line, "[nvidia")) return sanitize(before(after(line, "] "), "+"), 64);
  }
  const std::string function = os::read_value(folder + "/wchan").value_or("");
  if (stack.empty() && function == "0") return std::nullopt;
  const bool is_in_driver =
      std::ranges::any_of(kDriverFunctions, [&](auto prefix) { return function.starts_with(prefix); });
  return is_in_driver ? sanitize(function, 64) : "";
}

// A container with a process namespace of its own does not see the kernel's threads.
bool shows_all_processes(const os::Folder& proc) { return read_task(proc, "2").name == "kthreadd"; }

}  // namespace

ProcessReader::ProcessReader(const std::string& host_root) : folder_(os::join_path(host_root, "proc")) {}

std::optional<bool> ProcessReader::fabric_manager_runs() {
  const os::Folder proc(folder_);
  const auto is_fabric_manager = [&](const std::string& pid) {
    const Task task = read_task(proc, pid);
    return task.name == kFabricManager && task.state != 'Z' && !is_tenant_process(folder_ + "/" + pid);
  };
  if (fabric_manager_pid_ && is_fabric_manager(*fabric_manager_pid_)) return true;
  if (!shows_all_processes(proc)) return std::nullopt;
  const auto pids = list_pids(folder_);
  const auto found = std::ranges::find_if(pids, is_fabric_manager);
  fabric_manager_pid_ = found == pids.end() ? std::nullopt : std::optional(*found);
  return fabric_manager_pid_.has_value();
}

bool ProcessReader::had_waiting_thread(const std::string& pid) const {
  return std::ranges::any_of(last_scan_.context_switches,
                             [&](const auto& entry) { return before(entry.first, "/") == pid; });
}

// A thread is stuck if it waits in the driver, and has not been scheduled since the last scan saw it there.
void ProcessReader::scan_threads(const os::Folder& proc, const std::string& pid, const std::string& name,
                                 Scan& scan) const {
  for (const std::string& id : list_pids(fmt::format("{}/{}/task", folder_, pid))) {
    const std::string thread = fmt::format("{}/task/{}", pid, id);
    if (read_task(proc, thread).state != 'D') continue;
    const std::string folder = os::join_path(folder_, thread);
    const auto place = place_in_driver(folder);
    if (!place) scan.is_conclusive = false;
    if (place.value_or("").empty() || scan.context_switches.size() == kMaxStuck) continue;

    const std::string switches(after(os::read_value(folder + "/status").value_or(""), "voluntary_ctxt_switches"));
    scan.context_switches[thread] = switches;
    const auto earlier = last_scan_.context_switches.find(thread);
    if (earlier == last_scan_.context_switches.end()) {
      scan.is_conclusive = false;  // after a restart of the agent, a first sight must not pass for "none is stuck"
    } else if (earlier->second == switches) {
      scan.stuck.push_back({parse_integer<int>(pid).value_or(0), sanitize(name, 60), *place});
      return;
    }
  }
}

ProcessReader::Scan ProcessReader::scan_processes(const os::Folder& proc, const std::vector<int>& gpu_pids) const {
  Scan scan;
  for (const std::string& pid : list_pids(folder_)) {
    const Task leader = read_task(proc, pid);
    // When a job is killed, its first thread can end as a zombie while another stays behind in the driver.
    const bool may_be_blocked = leader.state == 'D' || leader.state == 'Z';
    const bool uses_gpu = std::ranges::count(gpu_pids, parse_integer<int>(pid)) > 0;
    if (may_be_blocked || uses_gpu || had_waiting_thread(pid)) scan_threads(proc, pid, leader.name, scan);
  }
  return scan;
}

std::optional<std::vector<StuckProcess>> ProcessReader::stuck(bool thorough, const std::vector<int>& gpu_pids) {
  const os::Folder proc(folder_);
  if (!shows_all_processes(proc)) return std::nullopt;
  // A scan that found a stuck process also has its thread in `context_switches`, so its result is never repeated.
  const bool is_due = thorough || calls_since_regular_scan_ == 0 || !last_scan_.context_switches.empty();
  calls_since_regular_scan_ = (calls_since_regular_scan_ + 1) % kScanPeriod;
  if (is_due) last_scan_ = scan_processes(proc, gpu_pids);
  if (last_scan_.stuck.empty() && !last_scan_.is_conclusive) return std::nullopt;
  return last_scan_.stuck;
}

}  // namespace gpuwitness::host
