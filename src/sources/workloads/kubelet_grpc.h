// Calls to the kubelet's gRPC services. Include it only from .cc files, as gRPC is slow to compile.
#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/support/channel_arguments.h>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"
#include "platform/net/url.h"

namespace gpuwitness::workloads {

// gRPC reads a socket's path as a URL.
inline std::string grpc_address(const std::string& socket) {
  std::vector<std::string> parts;
  for (const std::string_view part : split(socket, "/")) parts.push_back(net::percent_encoded(part));
  return "unix:" + join(parts, "/");
}

inline std::shared_ptr<grpc::Channel> open_channel(const std::string& socket) {
  grpc::ChannelArguments arguments;
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  // A connection shared with an earlier channel would inherit that one's backoff.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetMaxReceiveMessageSize(16 << 20);
  return grpc::CreateCustomChannel(grpc_address(socket), grpc::InsecureChannelCredentials(), arguments);
}

// Blocks for up to five seconds. Without that deadline, Register would hang while the kubelet cannot call back.
template <class Stub, class Request, class Reply>
Result<Reply> call_kubelet(Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                           const Request& request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + 5s);
  Reply reply;
  const grpc::Status status = (stub.*method)(&context, request, &reply);
  if (status.error_code() == grpc::StatusCode::UNAVAILABLE) return fail("it cannot be reached");
  if (!status.ok()) return fail("{}", sanitize(status.error_message(), 300));
  return reply;
}

}  // namespace gpuwitness::workloads
