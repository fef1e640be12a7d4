#include "apps/remediate/lease.h"

#include "base/json_codec.h"
#include "platform/os/clock.h"

namespace gpuwitness::remediate {
namespace {

constexpr std::string_view kName = "gpuwitness-remediate";
constexpr int kIntervals = 4;

}  // namespace

Lease::Lease(const Options& options)
    : api_(options.api),
      folder_(fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                          net::percent_encoded(options.namespace_name))),
      holder_(fmt::format("{}_{}", options.identity, ::getpid())),
      duration_(
          std::max(std::chrono::ceil<std::chrono::seconds>(kIntervals * options.interval), std::chrono::seconds(2))) {}

Result<bool> Lease::write(const std::string& holder) {
  const Moment now = os::now();
  // The server takes exactly six decimals.
  Json lease = {{"metadata", {{"name", kName}}},
                {"spec",
                 {{"holderIdentity", holder},
                  {"leaseDurationSeconds", duration_.count()},
                  {"renewTime", format_time(now.wall).substr(0, 23) + "000Z"}}}};
  if (!version_.empty()) lease["metadata"]["resourceVersion"] = version_;
  const auto response = api_.call({.method = version_.empty() ? "POST" : "PUT",
                                   .path = version_.empty() ? folder_ : fmt::format("{}/{}", folder_, kName),
                                   .body = dump_json(lease),
                                   .expected = {409}});
  if (!response) return propagate(response);
  if (response->status == 409) return false;
  renewed_ = now.uptime;
  return api_
      .read(*response,
            [&](const Json& json) { version_ = json.at("metadata").at("resourceVersion").get<std::string>(); })
      .map([] { return true; });
}

Result<bool> Lease::hold() {
  const Duration now = os::now().uptime;
  if (renewed_ && now - *renewed_ < Duration(duration_) / 5) return true;
  renewed_.reset();
  const auto response = api_.call({.path = fmt::format("{}/{}", folder_, kName), .expected = {404}});
  if (!response) return propagate(response);
  if (response->status == 404) {
    version_.clear();
    return write(holder_);
  }
  bool free = false;
  const auto read = api_.read(*response, [&](const Json& json) {
    const auto version = json.at("metadata").at("resourceVersion").get<std::string>();
    if (std::exchange(version_, version) != version) version_seen_ = now;
    const std::string holder = json.value("/spec/holderIdentity"_json_pointer, std::string());
    free = holder.empty() || holder == holder_ ||
           now - version_seen_ > std::chrono::seconds(json.value("/spec/leaseDurationSeconds"_json_pointer, 0));
  });
  if (!read) return propagate(read);
  return free ? write(holder_) : false;
}

void Lease::release() {
  if (renewed_) std::ignore = write("");
  renewed_.reset();
}

}  // namespace gpuwitness::remediate
