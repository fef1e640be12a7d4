#include "apps/remediate/lease.h"

#include "base/json_codec.h"
#include "platform/os/clock.h"

namespace gpuwitness::remediate {
namespace {

constexpr std::string_view kLeaseName = "gpuwitness-remediate";
constexpr int kIntervalsPerLease = 4;

}  // namespace

Lease::Lease(const Options& options)
    : api_(options.api),
      leases_path_(fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                               net::percent_encoded(options.namespace_name))),
      holder_(fmt::format("{}_{}", options.identity, ::getpid())),
      duration_(std::max(std::chrono::ceil<std::chrono::seconds>(kIntervalsPerLease * options.interval),
                         std::chrono::seconds(2))) {}

Result<bool> Lease::write(const std::string& holder) {
  const Moment now = os::now();
  // The server takes exactly six decimals.
  Json lease = {{"metadata", {{"name", kLeaseName}}},
                {"spec",
                 {{"holderIdentity", holder},
                  {"leaseDurationSeconds", duration_.count()},
                  {"renewTime", format_time(now.wall).substr(0, 23) + "000Z"}}}};
  if (!resource_version_.empty()) lease["metadata"]["resourceVersion"] = resource_version_;
  const auto response =
      api_.call({.method = resource_version_.empty() ? "POST" : "PUT",
                 .path = resource_version_.empty() ? leases_path_ : fmt::format("{}/{}", leases_path_, kLeaseName),
                 .body = dump_json(lease),
                 .expected = {409}});
  if (!response) return propagate(response);
  if (response->status == 409) return false;
  renewed_at_ = now.uptime;
  return api_
      .read(*response,
            [&](const Json& json) { resource_version_ = json.at("metadata").at("resourceVersion").get<std::string>(); })
      .map([] { return true; });
}

Result<bool> Lease::hold() {
  const Duration now = os::now().uptime;
  if (renewed_at_ && now - *renewed_at_ < Duration(duration_) / 5) return true;
  renewed_at_.reset();
  const auto response = api_.call({.path = fmt::format("{}/{}", leases_path_, kLeaseName), .expected = {404}});
  if (!response) return propagate(response);
  if (response->status == 404) {
    resource_version_.clear();
    return write(holder_);
  }
  bool may_acquire = false;
  const auto read = api_.read(*response, [&](const Json& json) {
    const auto version = json.at("metadata").at("resourceVersion").get<std::string>();
    if (version != resource_version_) version_first_seen_ = now;
    resource_version_ = version;
    const std::string holder = json.value("/spec/holderIdentity"_json_pointer, std::string());
    const std::chrono::seconds duration(json.value("/spec/leaseDurationSeconds"_json_pointer, 0));
    const bool has_expired = now - version_first_seen_ > duration;
    may_acquire = holder.empty() || holder == holder_ || has_expired;
  });
  if (!read) return propagate(read);
  return may_acquire ? write(holder_) : false;
}

void Lease::release() {
  if (renewed_at_) std::ignore = write("");
  renewed_at_.reset();
}

}  // namespace gpuwitness::remediate
