#include "apps/scan/clusters.h"

#include <algorithm>

#include "apps/scan/hosts.h"

namespace gpuwitness::scan {

void Clusters::add(SavedLog& log, Trail folder) { entries_.push_back({&log, std::move(folder)}); }

void Clusters::find() {
  struct Copies {
    std::set<Trail> folders;
    bool has_kernel_log = false;  // the others may be empty
  };
  std::map<std::pair<std::string, std::string>, Copies> by_host_and_file;
  for (const auto& [log, folder] : entries_) {
    const std::string file = shape_of(without_rotation(log->path.substr(log->path.rfind('/') + 1)));
    Copies& copies = by_host_and_file[{log->host, file}];
    copies.folders.insert(folder);
    copies.has_kernel_log = copies.has_kernel_log || log->content == Content::kKernelLog;
  }
  for (const auto& [key, copies] : by_host_and_file) {
    if (copies.has_kernel_log) compare({copies.folders.begin(), copies.folders.end()});
  }
}

// Where two of the folders are clusters, those beside them are too.
void Clusters::compare(const std::vector<Trail>& sorted_folders) {
  std::set<Trail> parents;
  for (size_t i = 1; i < sorted_folders.size(); ++i) {
    const Trail& one = sorted_folders[i - 1];
    const Trail& other = sorted_folders[i];
    const auto [own, others] = std::ranges::mismatch(one, other);
    if (own != one.end() && others != other.end() && shape_of(*own) != shape_of(*others))
      parents.emplace(one.begin(), own);
  }
  for (const Trail& folder : sorted_folders) {
    for (auto part = folder.begin(); part != folder.end(); ++part) {
      if (parents.contains(Trail(folder.begin(), part))) clusters_.emplace(folder.begin(), part + 1);
    }
  }
}

std::string Clusters::prefix_of(const Trail& trail) const {
  std::string prefix;
  for (auto part = trail.begin(); !clusters_.empty() && part != trail.end(); ++part) {
    if (clusters_.contains(Trail(trail.begin(), part + 1))) prefix += *part + "/";
  }
  return prefix;
}

void Clusters::note_assumptions() const {
  std::map<std::string, Trail> first_folders;  // by host
  for (const auto& [log, folder] : entries_) {
    const bool is_missing = log->is_empty || log->content == Content::kRefusal;
    if (log->content != Content::kKernelLog && !is_missing) continue;
    const Trail& first = first_folders.try_emplace(prefix_of(folder) + log->host, folder).first->second;
    if (first == folder) continue;
    log->assumptions.emplace_back(
        "a host's name means the same machine in different folders; if those are clusters, scan each by itself");
  }
}

}  // namespace gpuwitness::scan
