// Whose work is on a GPU, by the scheduler's word.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuwitness {

// One container of a pod. All text is printable.
struct Workload {
  std::string space;  // its namespace
  std::string pod;
  std::string container;
  // These three are empty until the API server has told them.
  std::string uid;
  std::string owner_kind;
  std::string owner;

  bool operator==(const Workload&) const = default;
  bool same_container(const Workload& other) const {
    return space == other.space && pod == other.pod && container == other.container;
  }
  // "ml/train-0"
  std::string pod_name() const { return space + "/" + pod; }
  // "StatefulSet ml/train"; empty without an owner.
  std::string owner_name() const { return owner.empty() ? "" : owner_kind + " " + space + "/" + owner; }
};

// A workload and one of its GPUs, named in one of the ways that schedulers use.
struct Holding {
  Workload workload;
  std::string uuid;          // of the GPU, or of a MIG device on it
  std::optional<int> minor;  // of /dev/nvidiaN
  std::optional<int> index;

  bool operator==(const Holding&) const = default;
};

}  // namespace gpuwitness
