#include "sources/workloads/pod_watch.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "sources/workloads/device_ids.h"

namespace gpuwitness::workloads {
namespace {

constexpr Duration kMaxPollInterval = 5s;  // the kubelet offers no watch
constexpr Duration kMinPollInterval = 100ms;
constexpr int kIntervalsWithoutKubelet = 6;  // between two looks for its socket
// Containers run on while their kubelet is away, so its last answer is kept for this long.
constexpr Duration kMaxAnswerAge = 5min;

// Not every resource of nvidia.com is a GPU: network cards have that domain too.
bool is_gpu(const KubeletDevice& device) {
  if (device.is_dra) return device.source == kube_api::kDraDriver;
  return device.id.starts_with("GPU-") || device.id.starts_with("MIG-") ||
         device.source.starts_with("nvidia.com/gpu") || device.source.starts_with("nvidia.com/mig-");
}

// Plugins name a GPU by UUID, index or minor number. If the result names none, health cannot call any GPU unallocated.
Allocation allocation_of(const KubeletDevice& device, const PodMetadataCache* metadata) {
  Allocation allocation{device.workload};
  const PodMetadataCache::Pod* pod = metadata != nullptr ? metadata->pod(device.workload) : nullptr;
  if (pod != nullptr) {
    allocation.workload.uid = pod->uid;
    allocation.workload.owner_kind = pod->owner_kind;
    allocation.workload.owner = pod->owner;
  }
  std::string_view id = uuid_in(device.id);
  if (device.is_dra) {
    if (metadata != nullptr) allocation.uuid = metadata->uuid_of_dra_device(device.id);
  } else if (device.source == kMemoryResource && pod != nullptr && pod->gpushare_index) {
    allocation.index = pod->gpushare_index;  // that plugin ignores the ids that the kubelet chose
  } else if (id.starts_with("nvidia")) {
    id = after(id, "nvidia");  // GKE's plugin uses the name of the device node
    allocation.minor = consume_integer<int>(id);
  } else if (id.starts_with("MIG-GPU-")) {
    allocation.uuid = before(id.substr(4), "/");  // older drivers name the parent
  } else {
    allocation.uuid = id;
  }
  return allocation;
}

}  // namespace

PodWatch::PodWatch(const Options& options, const std::string& node, FactSink send_fact)
    : poll_interval_(std::clamp(options.interval, kMinPollInterval, kMaxPollInterval)),
      expects_kubelet_(options.expects_kubelet),
      send_fact_(std::move(send_fact)),
      kubelet_status_("pod_resources", send_fact_),
      metadata_status_("pod_owners", send_fact_),
      kubelet_(options.kubelet_dir) {
  if (options.api) metadata_.emplace(*options.api, node);
  worker_.start([this] { run(); });
}

void PodWatch::run() {
  while (!worker_.should_stop()) {
    if (worker_.was_woken() && metadata_) metadata_->mark_all_stale();
    expects_kubelet_ = expects_kubelet_ || kubelet_.socket_exists();
    if (expects_kubelet_) {
      poll();
      worker_.sleep(kMinPollInterval);  // even if refresh() is called all the time
      worker_.wait(poll_interval_ - kMinPollInterval);
    } else {
      worker_.wait(kIntervalsWithoutKubelet * poll_interval_);
    }
  }
}

void PodWatch::poll() {
  auto allocated = kubelet_.allocated();
  const Duration now = os::now().uptime;
  kubelet_status_.set(allocated ? "" : allocated.error().message);
  if (!allocated) {
    if (!last_answered_at_) return;
    if (now - *last_answered_at_ > kMaxAnswerAge) devices_.clear();
    send_allocations(/*complete=*/false);
    return;
  }
  last_answered_at_ = now;
  devices_ = std::move(*allocated);
  std::erase_if(devices_, [](const KubeletDevice& device) { return !is_gpu(device); });
  std::ranges::sort(devices_, {}, [](const KubeletDevice& device) {
    return std::tie(device.workload.namespace_name, device.workload.pod, device.workload.container, device.id);
  });
  send_allocations(/*complete=*/true);  // the pods' names do not wait for the API server
  if (!metadata_) return;
  const auto should_stop = [&] { return worker_.should_stop() || os::now().uptime - now > kMaxPollInterval; };
  const auto refreshed = metadata_->refresh(devices_, should_stop);
  metadata_status_.set(refreshed ? "" : refreshed.error().message);
  send_allocations(/*complete=*/true);
}

void PodWatch::send_allocations(bool complete) {
  Allocations allocations{.complete = complete};
  for (const KubeletDevice& device : devices_) {
    Allocation allocation = allocation_of(device, metadata_ ? &*metadata_ : nullptr);
    if (std::ranges::count(allocations.all, allocation) == 0) allocations.all.push_back(std::move(allocation));
  }
  if (last_sent_ == allocations) return;
  last_sent_ = allocations;
  send_fact_(std::move(allocations));
}

}  // namespace gpuwitness::workloads
