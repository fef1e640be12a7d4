#include "sources/host/processes.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr int kScanEvery = 5;
constexpr size_t kMaxStuck = 64;
constexpr std::string_view kFabricManager = "nv-fabricmanage";  // the kernel keeps 15 letters
constexpr std::string_view kDriverFunctions[] = {"nv_",        "_nv0",    "nvidia_", "uvm_",
                                                 "os_acquire", "os_wait", "rm_",     "nvkms_"};

struct Task {
  std::string name;
  char state = 0;
};

// "4711 (a name) D ..."
Task task_in(const std::string& folder) {
  const std::string line = os::read_start(folder + "/stat", 128).value_or("");
  const size_t open = line.find('(');
  const size_t close = line.rfind(')');
  if (open == std::string::npos || close == std::string::npos || close < open || close + 2 >= line.size()) return {};
  return {line.substr(open + 1, close - open - 1), line[close + 2]};
}

std::vector<std::string> pids(const std::string& folder) {
  auto names = os::list_folder(folder).value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return !is_digit(name[0]); });
  return names;
}

// Anyone can give a process any name. A service runs as root or a system user, and in a pod it is privileged.
bool is_a_tenants(const std::string& folder) {
  constexpr uint64_t kSysAdmin = uint64_t{1} << 21;
  const std::string status = os::read_value(folder + "/status").value_or("");
  std::string_view uid = after(status, "\nUid:\t");
  if (consume_integer<uint32_t>(uid).value_or(0) >= kFirstLoginUid) return true;
  std::string_view capabilities = after(status, "\nCapEff:\t");
  const bool privileged = (consume_integer<uint64_t>(capabilities, 16).value_or(kSysAdmin) & kSysAdmin) != 0;
  return !privileged && contains(os::read_value(folder + "/cgroup").value_or(""), "kubepods");
}

// The driver's function in which it waits; empty if it waits elsewhere. Only root can tell.
std::optional<std::string> place_in_driver(const std::string& folder) {
  const std::string stack = os::read_value(folder + "/stack").value_or("");
  for (const std::string_view line : split(stack, "\n")) {
    if (contains(line, "[nvidia")) return sanitize(before(after(line, "] "), "+"), 64);
  }
  const std::string function = os::read_value(folder + "/wchan").value_or("");
  if (stack.empty() && function == "0") return std::nullopt;
  const bool ours = std::ranges::any_of(kDriverFunctions, [&](auto prefix) { return function.starts_with(prefix); });
  return ours ? sanitize(function, 64) : "";
}

}  // namespace

ProcessReader::ProcessReader(const std::string& host_root) : folder_(os::join_path(host_root, "proc")) {}

bool ProcessReader::sees_all() const { return task_in(folder_ + "/2").name == "kthreadd"; }

std::optional<bool> ProcessReader::fabric_manager_runs() {
  const auto is_it = [&](const std::string& pid) {
    const Task task = task_in(folder_ + "/" + pid);
    return task.name == kFabricManager && task.state != 'Z' && !is_a_tenants(folder_ + "/" + pid);
  };
  if (is_it(fabric_manager_)) return true;
  if (!sees_all()) return std::nullopt;
  const auto all = pids(folder_);
  const auto found = std::ranges::find_if(all, is_it);
  fabric_manager_ = found == all.end() ? "" : *found;
  return found != all.end();
}

std::optional<std::vector<StuckProcess>> ProcessReader::stuck(bool thorough, const std::vector<int>& on_gpus) {
  if (!sees_all()) return std::nullopt;
  std::vector<StuckProcess> found;
  if (round_++ % kScanEvery != 0 && !thorough && waiting_.empty())
    return undecided_ ? std::nullopt : std::optional(found);
  std::map<std::string, std::string> waiting;
  bool undecided = false;
  for (const std::string& pid : pids(folder_)) {
    const std::string process = folder_ + "/" + pid;
    const Task leader = task_in(process);
    // A killed job's first thread ends, and another stays behind in the driver.
    const bool was_waiting =
        std::ranges::any_of(waiting_, [&](const auto& entry) { return entry.first.starts_with(process + "/"); });
    if (leader.state != 'D' && leader.state != 'Z' && !was_waiting &&
        std::ranges::count(on_gpus, parse_integer<int>(pid)) == 0)
      continue;
    for (const std::string& thread : pids(process + "/task")) {
      const std::string folder = fmt::format("{}/task/{}", process, thread);
      const auto place = task_in(folder).state == 'D' ? place_in_driver(folder) : "";
      undecided = undecided || !place;
      const std::string where = place.value_or("");
      if (where.empty() || waiting.size() == kMaxStuck) continue;
      const std::string status = os::read_value(folder + "/status").value_or("");
      const std::string& switches = waiting[folder] = after(status, "voluntary_ctxt_switches");
      const auto earlier = waiting_.find(folder);
      undecided = undecided || earlier == waiting_.end();
      if (earlier == waiting_.end() || earlier->second != switches) continue;
      found.push_back({parse_integer<int>(pid).value_or(0), sanitize(leader.name, 60), where});
      break;
    }
  }
  waiting_ = std::move(waiting);
  // After a restart, a first sight of one must not pass for "none is stuck".
  undecided_ = undecided;
  return found.empty() && undecided ? std::nullopt : std::optional(std::move(found));
}

}  // namespace gpuwitness::host
