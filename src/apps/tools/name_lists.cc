#include "apps/tools/name_lists.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::tools {
namespace {

std::string first_few(std::vector<std::string> names) {
  constexpr size_t kMaxNames = 4;
  if (names.size() <= kMaxNames) return join(names, ", ");
  const size_t unnamed = names.size() - kMaxNames;
  names.resize(kMaxNames);
  return fmt::format("{} and {} more", join(names, ", "), unnamed);
}

}  // namespace

std::string process_name(const std::string& process, std::optional<int> pid) {
  if (!pid) return process;
  return process.empty() ? fmt::format("pid {}", *pid) : fmt::format("{} (pid {})", process, *pid);
}

std::string process_list(const std::vector<Process>& processes) {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const Process& process : processes) names.push_back(process_name(sanitize(process.name, 40), process.pid));
  return first_few(std::move(names));
}

std::string workload_list(const std::vector<Workload>& workloads) {
  std::vector<std::string> names;
  for (const Workload& workload : workloads) {
    std::string text = workload.name();
    const bool is_pod_with_owner = !workload.pod.empty() && !workload.owner.empty();
    if (is_pod_with_owner) text += fmt::format(" ({} {})", workload.owner_kind, workload.owner);
    if (std::ranges::count(names, text) == 0) names.push_back(std::move(text));
  }
  return first_few(std::move(names));
}

}  // namespace gpuwitness::tools
