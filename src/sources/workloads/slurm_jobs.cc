#include "sources/workloads/slurm_jobs.h"

#include "platform/os/files.h"

namespace gpuwitness::workloads {
namespace {

constexpr int kMaxAncestors = 32;
constexpr size_t kSluidLength = 14;

bool is_sluid(std::string_view word) {
  return word.size() == kSluidLength && word[0] == 's' &&
         word.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

std::string_view job_in_path(std::string_view path) {
  bool is_below_slurm = false;
  for (const std::string_view part : split(path, "/")) {
    if (is_below_slurm) {
      if (is_sluid(part)) return part;
      if (part.starts_with("job_") && parse_integer<uint32_t>(after(part, "job_"))) return after(part, "job_");
      if (part.starts_with("uid_")) continue;
    }
    is_below_slurm = part == "slurm" || part.starts_with("slurm_") || part.ends_with("slurmstepd.scope");
  }
  return {};
}

// The job's id, or from Slurm 26.05 on its SLUID, from which the id cannot be derived.
//   4:freezer:/slurm/uid_1000/job_4242/step_0
//   0::/system.slice/slurmstepd.scope/job_4242/step_0/user/task_0
std::string job_in(std::string_view cgroups) {
  for (const std::string_view line : split(cgroups, "\n")) {
    if (contains(line, "/user.slice/user-")) continue;  // a user names the cgroups there
    if (const std::string_view job = job_in_path(line); !job.empty()) return std::string(job);
  }
  return "";
}

// From the title of the step's daemon, "slurmstepd: [4242.0]", which is root's.
std::string job_of_ancestors(const std::string& proc, int pid) {
  for (int step = 0; step < kMaxAncestors && pid > 1; ++step) {
    const std::string folder = fmt::format("{}/{}", proc, pid);
    const std::string status = os::read_value(folder + "/status").value_or("");
    if (status.starts_with("Name:\tslurmstepd\n") && contains(status, "\nUid:\t0\t")) {
      const std::string title = os::read_start(folder + "/cmdline", 64).value_or("");
      const std::string_view id = before(after(title, "slurmstepd: ["), ".");
      return parse_integer<uint32_t>(id) ? std::string(id) : "";
    }
    pid = parse_integer<int>(before(after(status, "\nPPid:\t"), "\n")).value_or(0);
  }
  return "";
}

}  // namespace

void name_jobs(Snapshot& snapshot, const std::string& host_root) {
  const std::string proc = os::join_path(host_root, "proc");
  for (GpuSnapshot& gpu : snapshot.gpus) {
    for (Process& process : gpu.processes) {
      const std::string cgroups = os::read_value(fmt::format("{}/{}/cgroup", proc, process.pid)).value_or("");
      process.job = job_in(cgroups);
      // A site that tracks no job by cgroup leaves them all in slurmd's own cgroup.
      const bool is_in_slurmd = process.job.empty() && contains(cgroups, "slurm");
      if (!is_sluid(process.job) && !is_in_slurmd) continue;
      if (std::string id = job_of_ancestors(proc, process.pid); !id.empty()) process.job = std::move(id);
    }
  }
}

}  // namespace gpuwitness::workloads
