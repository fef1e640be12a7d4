#include "sources/workloads/pod_watch.h"

#include <algorithm>

#include "base/text.h"
#include "outputs/device_plugin/offer.h"
#include "platform/os/clock.h"

namespace gpuwitness::workloads {
namespace {

constexpr Duration kLongestGap = 5s;  // the kubelet offers no watch
constexpr Duration kShortestGap = 100ms;
// Containers run on while their kubelet is away, but not for ever.
constexpr Duration kTrustedFor = 5min;

// Not every resource of nvidia.com is a GPU: network cards have that domain too.
bool is_gpu(const HandedDevice& device) {
  if (device.dynamic) return device.source == kDraDriver;
  return device.id.starts_with("GPU-") || device.id.starts_with("MIG-") ||
         device.source.starts_with("nvidia.com/gpu") || device.source.starts_with("nvidia.com/mig-");
}

// One that names no GPU keeps health from calling any GPU unheld.
Holding holding_of(const HandedDevice& device, const Directory* directory) {
  Holding holding{device.workload};
  const Directory::Pod* pod = directory != nullptr ? directory->pod(device.workload) : nullptr;
  if (pod != nullptr) {
    holding.workload.uid = pod->uid;
    holding.workload.owner_kind = pod->owner_kind;
    holding.workload.owner = pod->owner;
  }
  std::string_view id = device_plugin::uuid_in(device.id);
  if (device.dynamic) {
    if (directory != nullptr) holding.uuid = directory->uuid_of_dynamic(device.id);
  } else if (device.source == device_plugin::kMemoryResource && pod != nullptr && pod->gpushare_index) {
    holding.index = pod->gpushare_index;  // that plugin ignores the ids that the kubelet chose
  } else if (consume(id, "nvidia")) {
    holding.minor = consume_integer<int>(id);  // GKE's
  } else if (id.starts_with("MIG-GPU-")) {
    holding.uuid = before(id.substr(4), "/");  // older drivers name the parent
  } else {
    holding.uuid = id;
  }
  return holding;
}

}  // namespace

PodWatch::PodWatch(const kube_api::Options& options, const std::string& node, Tell tell)
    : every_(std::clamp(options.interval, kShortestGap, kLongestGap)),
      expected_(options.plugin || options.api),
      tell_(std::move(tell)),
      kubelet_link_("pod_resources", tell_),
      owners_link_("pod_owners", tell_),
      kubelet_(options.kubelet_dir) {
  if (options.api) directory_.emplace(*options.api, node);
  thread_ = std::jthread([this] { run(); });
}

void PodWatch::publish(bool current) {
  Holdings holdings{.complete = current};
  for (const HandedDevice& device : devices_) {
    Holding holding = holding_of(device, directory_ ? &*directory_ : nullptr);
    if (std::ranges::count(holdings.all, holding) == 0) holdings.all.push_back(std::move(holding));
  }
  if (told_ == holdings) return;
  told_ = holdings;
  tell_(std::move(holdings));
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
    return std::tie(one.workload.space, one.workload.pod, one.workload.container, one.id);
  });
  publish(true);  // the names do not wait for the API server
  if (!directory_) return;
  const auto learnt =
      directory_->learn(devices_, [&] { return stop_.raised() || os::now().uptime - now > kLongestGap; });
  owners_link_.set(learnt ? "" : learnt.error().message);
  publish(true);
}

void PodWatch::run() {
  while (!stop_.raised()) {
    if (asked_.take() && directory_) directory_->doubt();
    expected_ = expected_ || kubelet_.present();
    if (expected_) look();
    if (expected_) os::wait_for_input({stop_.fd()}, kShortestGap);
    os::wait_for_input({stop_.fd(), asked_.fd()}, expected_ ? every_ - kShortestGap : 6 * every_);
  }
}

}  // namespace gpuwitness::workloads
