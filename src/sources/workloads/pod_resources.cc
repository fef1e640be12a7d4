#include "sources/workloads/pod_resources.h"

#include "platform/os/files.h"
#include "podresources.grpc.pb.h"
#include "sources/workloads/kubelet_grpc.h"

namespace gpuwitness::workloads {
namespace {

using Stub = v1::PodResourcesLister::Stub;

void add_devices(const Workload& workload, const v1::ContainerDevices& entry, std::vector<KubeletDevice>& devices) {
  for (const std::string& id : entry.device_ids())
    devices.push_back({workload, sanitize(entry.resource_name(), 320), sanitize(id, 200)});
}

}  // namespace

struct PodResources::Connection {
  std::unique_ptr<Stub> stub;
};

PodResources::PodResources(const std::string& kubelet_dir)
    : socket_(os::join_path(kubelet_dir, "pod-resources/kubelet.sock")) {}

PodResources::~PodResources() = default;

bool PodResources::socket_exists() const { return os::exists(socket_); }

PodResources::Connection& PodResources::connection() {
  if (!connection_)
    connection_ = std::make_unique<Connection>(Connection{v1::PodResourcesLister::NewStub(open_channel(socket_))});
  return *connection_;
}

tl::unexpected<Error> PodResources::failure(const Error& error) {
  connection_.reset();
  return fail("the kubelet at {} does not say which pod has which GPU: {}; check that it runs, and --kubelet-dir",
              sanitize(socket_), error.message);
}

Result<std::vector<KubeletDevice>> PodResources::allocated() {
  if (!socket_exists()) return failure({"there is no such socket"});
  const auto reply = call_kubelet(*connection().stub, &Stub::List, v1::ListPodResourcesRequest());
  if (!reply) return failure(reply.error());
  std::vector<KubeletDevice> devices;
  for (const v1::PodResources& pod : reply->pod_resources()) {
    for (const v1::ContainerResources& container : pod.containers()) {
      const Workload workload{sanitize(pod.namespace_(), 253), sanitize(pod.name(), 253),
                              sanitize(container.name(), 253)};
      for (const v1::ContainerDevices& entry : container.devices()) add_devices(workload, entry, devices);
      for (const v1::DynamicResource& claim : container.dynamic_resources()) {
        for (const v1::ClaimResource& resource : claim.claim_resources())
          devices.push_back(
              {workload, sanitize(resource.driver_name(), 253), sanitize(resource.device_name(), 200), true});
      }
    }
  }
  return devices;
}

Result<std::vector<KubeletDevice>> PodResources::allocatable() {
  if (!socket_exists()) return failure({"there is no such socket"});
  const auto reply =
      call_kubelet(*connection().stub, &Stub::GetAllocatableResources, v1::AllocatableResourcesRequest());
  if (!reply) return failure(reply.error());
  std::vector<KubeletDevice> devices;
  for (const v1::ContainerDevices& entry : reply->devices()) add_devices({}, entry, devices);
  return devices;
}

}  // namespace gpuwitness::workloads
