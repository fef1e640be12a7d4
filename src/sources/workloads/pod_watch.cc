#include "sources/workloads/pod_watch.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "sources/workloads/device_ids.h"

namespace gpuwitness::workloads {
namespace {

constexpr Duration kMaxGap = 5s;  // the kubelet offers no watch
constexpr Duration kMinGap = 100ms;
// Containers run on while their kubelet is away, but not for ever.
constexpr Duration kTrustedFor = 5min;

// Not every resource of nvidia.com is a GPU: network cards have that domain too.
bool is_gpu(const HandedDevice& device) {
  if (device.dynamic) return device.source == kDraDriver;
  return device.id.starts_with("GPU-") || device.id.starts_with("MIG-") ||
         device.source.starts_with("nvidia.com/gpu") || device.source.starts_with("nvidia.com/mig-");
}

// One that names no GPU keeps health from calling any GPU unheld.
Allocation holding_of(const HandedDevice& device, const PodMetadataCache* directory) {
  Allocation allocation{device.workload};
  const PodMetadataCache::Pod* pod = directory != nullptr ? directory->pod(device.workload) : nullptr;
  if (pod != nullptr) {
    allocation.workload.uid = pod->uid;
    allocation.workload.owner_kind = pod->owner_kind;
    allocation.workload.owner = pod->owner;
  }
  std::string_view id = uuid_in(device.id);
  if (device.dynamic) {
    if (directory != nullptr) allocation.uuid = directory->uuid_of_dynamic(device.id);
  } else if (device.source == kMemoryResource && pod != nullptr && pod->gpushare_index) {
    allocation.index = pod->gpushare_index;  // that plugin ignores the ids that the kubelet chose
  } else if (consume(id, "nvidia")) {
    allocation.minor = consume_integer<int>(id);  // GKE's
  } else if (id.starts_with("MIG-GPU-")) {
    allocation.uuid = before(id.substr(4), "/");  // older drivers name the parent
  } else {
    allocation.uuid = id;
  }
  return allocation;
}

}  // namespace

PodWatch::PodWatch(const Options& options, const std::string& node, FactSink send_fact)
    : every_(std::clamp(options.interval, kMinGap, kMaxGap)),
      expected_(options.expects_kubelet),
      send_fact_(std::move(send_fact)),
      kubelet_link_("pod_resources", send_fact_),
      owners_link_("pod_owners", send_fact_),
      kubelet_(options.kubelet_dir) {
  if (options.api) metadata_.emplace(*options.api, node);
  thread_ = std::jthread([this] { run(); });
}

void PodWatch::publish(bool current) {
  Allocations allocations{.complete = current};
  for (const HandedDevice& device : devices_) {
    Allocation allocation = holding_of(device, metadata_ ? &*metadata_ : nullptr);
    if (std::ranges::count(allocations.all, allocation) == 0) allocations.all.push_back(std::move(allocation));
  }
  if (told_ == allocations) return;
  told_ = allocations;
  send_fact_(std::move(allocations));
}

void PodWatch::look() {
  auto held = kubelet_.held();
  const Duration now = os::now().uptime;
  kubelet_link_.set(held ? "" : held.error().message);
  if (!held) {
    if (heard_at_ && now - *heard_at_ > kTrustedFor) devices_.clear();
    if (heard_at_) publish(false);
    return;
  }
  heard_at_ = now;
  devices_ = std::move(*held);
  std::erase_if(devices_, [](const HandedDevice& one) { return !is_gpu(one); });
  std::ranges::sort(devices_, {}, [](const HandedDevice& one) {
    return std::tie(one.workload.namespace_name, one.workload.pod, one.workload.container, one.id);
  });
  publish(true);  // the names do not wait for the API server
  if (!metadata_) return;
  const auto learnt = metadata_->learn(devices_, [&] { return stop_.is_set() || os::now().uptime - now > kMaxGap; });
  owners_link_.set(learnt ? "" : learnt.error().message);
  publish(true);
}

void PodWatch::run() {
  while (!stop_.is_set()) {
    if (asked_.consume() && metadata_) metadata_->doubt();
    expected_ = expected_ || kubelet_.present();
    if (expected_) look();
    if (expected_) os::wait_for_input({stop_.fd()}, kMinGap);
    os::wait_for_input({stop_.fd(), asked_.fd()}, expected_ ? every_ - kMinGap : 6 * every_);
  }
}

}  // namespace gpuwitness::workloads
