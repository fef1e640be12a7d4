#include "outputs/device_plugin/endpoint.h"

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "deviceplugin.grpc.pb.h"
#include "outputs/device_plugin/allocate_response.h"
#include "outputs/device_plugin/preference.h"
#include "platform/os/files.h"
#include "platform/os/log.h"
#include "sources/workloads/kubelet_grpc.h"

namespace gpuwitness::device_plugin {
namespace {

namespace wire = v1beta1;

// A stream's handler is not woken when the kubelet goes away, so it checks this often.
constexpr Duration kCancelCheckInterval = 1s;

wire::ListAndWatchResponse list_of(const Resource& resource) {
  wire::ListAndWatchResponse list;
  for (const Device& device : resource.devices) {
    wire::Device& entry = *list.add_devices();
    entry.set_id(device.id);
    entry.set_health(device.healthy ? "Healthy" : "Unhealthy");
    if (const auto numa = resource.gpus[device.gpu].numa_node) entry.mutable_topology()->add_nodes()->set_id(*numa);
  }
  return list;
}

void write_allocate_response(const AllocateResponse& response, wire::ContainerAllocateResponse& out) {
  out.mutable_envs()->insert(response.variables.begin(), response.variables.end());
  out.mutable_annotations()->insert(response.annotations.begin(), response.annotations.end());
  for (const AllocateResponse::Path& path : response.mounts) {
    wire::Mount& mount = *out.add_mounts();
    mount.set_container_path(path.in_container);
    mount.set_host_path(path.on_host);
  }
  for (const AllocateResponse::Path& path : response.device_nodes) {
    wire::DeviceSpec& node = *out.add_devices();
    node.set_container_path(path.in_container);
    node.set_host_path(path.on_host);
    node.set_permissions("rw");
  }
  for (const std::string& device : response.cdi_devices) out.add_cdi_devices()->set_name(device);
}

template <class Field>
std::vector<std::string> strings(const Field& field) {
  return {field.begin(), field.end()};
}

}  // namespace

class Endpoint::Service final : public wire::DevicePlugin::Service {
 public:
  Service(std::shared_ptr<const Resource> resource, const Options& options)
      : options_(options), resource_(std::move(resource)) {}
  ~Service() override { stop(); }

  bool listen(const std::string& socket) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(workloads::grpc_address(socket), grpc::InsecureServerCredentials());
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    return server_ != nullptr;
  }

  // gRPC unlinks the socket's path here, even if that has become someone else's socket.
  void stop() {
    put(resource(), /*stopping=*/true);
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + 200ms);
    server_.reset();
  }

  void put(std::shared_ptr<const Resource> resource, bool stopping = false) {
    const std::lock_guard lock(mutex_);
    resource_ = std::move(resource);
    stopping_ = stopping;
    changed_.notify_all();
  }

  std::shared_ptr<const Resource> resource() {
    const std::lock_guard lock(mutex_);
    return resource_;
  }

  std::atomic<bool> abandoned = false;  // the last stream has ended

 private:
  grpc::Status GetDevicePluginOptions(grpc::ServerContext* /*context*/, const wire::Empty* /*request*/,
                                      wire::DevicePluginOptions* reply) override {
    reply->set_get_preferred_allocation_available(true);
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext* context, const wire::Empty* /*request*/,
                            grpc::ServerWriter<wire::ListAndWatchResponse>* writer) override {
    ++streams_;
    abandoned = false;
    std::shared_ptr<const Resource> seen;
    std::optional<std::string> sent;
    while (!context->IsCancelled()) {
      std::unique_lock lock(mutex_);
      if (!changed_.wait_for(lock, kCancelCheckInterval, [&] { return stopping_ || resource_ != seen; })) continue;
      if (stopping_) break;
      seen = resource_;
      lock.unlock();
      const wire::ListAndWatchResponse list = list_of(*seen);
      const std::string bytes = list.SerializeAsString();
      if (bytes == sent) continue;  // the change was in something that the kubelet is not told
      sent = bytes;
      if (!writer->Write(list)) break;
    }
    const int streams_left = --streams_;
    abandoned = streams_left == 0;
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(grpc::ServerContext* /*context*/, const wire::PreferredAllocationRequest* request,
                                      wire::PreferredAllocationResponse* reply) override {
    for (const auto& container : request->container_requests()) {
      auto& answer = *reply->add_container_responses();
      const auto ids =
          preferred_allocation(*resource(), strings(container.available_deviceids()),
                               strings(container.must_include_deviceids()), std::max(container.allocation_size(), 0));
      for (const std::string& id : ids) answer.add_deviceids(id);
    }
    return grpc::Status::OK;
  }

  grpc::Status Allocate(grpc::ServerContext* /*context*/, const wire::AllocateRequest* request,
                        wire::AllocateResponse* reply) override {
    for (const auto& container : request->container_requests()) {
      const auto response = make_allocate_response(*resource(), strings(container.devices_ids()), options_);
      if (!response) return {grpc::StatusCode::FAILED_PRECONDITION, response.error().message};
      write_allocate_response(*response, *reply->add_container_responses());
    }
    return grpc::Status::OK;
  }

  grpc::Status PreStartContainer(grpc::ServerContext* /*context*/, const wire::PreStartContainerRequest* /*request*/,
                                 wire::PreStartContainerResponse* /*reply*/) override {
    return grpc::Status::OK;
  }

  const Options& options_;
  std::mutex mutex_;  // guards `resource_` and `stopping_`
  std::condition_variable changed_;
  std::shared_ptr<const Resource> resource_;
  bool stopping_ = false;
  std::atomic<int> streams_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Endpoint::Endpoint(std::string folder, const std::string& resource_name, const Options& options)
    : folder_(std::move(folder)),
      resource_name_(resource_name),
      socket_name_(fmt::format("{}{}.sock", kSocketPrefix, os::base_name(resource_name))),
      options_(options),
      service_(std::make_unique<Service>(std::make_shared<const Resource>(Resource{resource_name}), options)) {}

Endpoint::~Endpoint() = default;

void Endpoint::set(Resource resource) {
  if (resource != *service_->resource()) service_->put(std::make_shared<const Resource>(std::move(resource)));
}

bool Endpoint::bound() const {
  return !own_identity_.empty() && own_identity_ == os::file_identity(os::join_path(folder_, socket_name_));
}

bool Endpoint::registered() const {
  return !service_->abandoned && bound() && !kubelet_identity_.empty() &&
         kubelet_identity_ == os::file_identity(os::join_path(folder_, "kubelet.sock"));
}

Result<> Endpoint::register_now() {
  const std::string socket = os::join_path(folder_, socket_name_);
  const std::string kubelet = os::join_path(folder_, "kubelet.sock");
  const std::string identity = os::file_identity(kubelet);
  kubelet_identity_.clear();
  if (identity.empty()) return fail("there is no {}; start the kubelet, or correct --kubelet-dir", sanitize(kubelet));
  if (socket.size() >= sizeof sockaddr_un::sun_path) {
    return fail("{} is too long for a socket; give --kubelet-dir a shorter path to that folder", sanitize(socket));
  }
  if (::access(folder_.c_str(), W_OK) != 0) return fail("cannot write to {}; the plugin needs root", sanitize(folder_));
  if (!bound()) {
    service_ = std::make_unique<Service>(service_->resource(), options_);  // the old one must end first
    if (!service_->listen(socket)) return fail("cannot listen on {}; remove what is in its place", sanitize(socket));
    own_identity_ = os::file_identity(socket);
  }
  wire::RegisterRequest request;
  request.set_version("v1beta1");
  request.set_endpoint(socket_name_);
  request.set_resource_name(resource_name_);
  request.mutable_options()->set_get_preferred_allocation_available(true);
  service_->abandoned = false;
  const auto reply = workloads::call_kubelet(*wire::Registration::NewStub(workloads::open_channel(kubelet)),
                                             &wire::Registration::Stub::Register, request);
  if (!reply)
    return fail("the kubelet at {} did not take {}: {}", sanitize(kubelet), resource_name_, reply.error().message);
  kubelet_identity_ = identity;
  os::log_debug("registered {} with the kubelet, on {}", resource_name_, sanitize(socket));
  return {};
}

}  // namespace gpuwitness::device_plugin
