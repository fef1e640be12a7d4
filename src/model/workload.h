// Whose work is on a GPU, by the scheduler's word.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuwitness {

// One container of a pod, or a Slurm job, which has only an owner. All text is sanitized.
struct Workload {
  std::string namespace_name;  // its namespace
  std::string pod;
  std::string container;
  // These three are empty until the API server has told them.
  std::string uid;
  std::string owner_kind;
  std::string owner;

  bool operator==(const Workload&) const = default;
  static Workload of_job(std::string id) { return {.owner_kind = "SlurmJob", .owner = std::move(id)}; }

  bool is_same(const Workload& other) const {
    return namespace_name == other.namespace_name && pod == other.pod && container == other.container &&
           (!pod.empty() || owner == other.owner);
  }
  // "ml/train-0", or "SlurmJob 4242".
  std::string name() const { return pod.empty() ? owner_name() : namespace_name + "/" + pod; }
  // "StatefulSet ml/train"; empty without an owner.
  std::string owner_name() const {
    return owner.empty() ? "" : owner_kind + " " + namespace_name + (namespace_name.empty() ? "" : "/") + owner;
  }
};

// A workload and one of its GPUs, named in one of the ways that schedulers use.
struct Allocation {
  Workload workload;
  std::string uuid;          // of the GPU, or of a MIG device on it
  std::optional<int> minor;  // of /dev/nvidiaN
  std::optional<int> index;

  bool operator==(const Allocation&) const = default;
};

}  // namespace gpuwitness
