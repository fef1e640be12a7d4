#pragma once

#include "apps/remediate/options.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::remediate {

// Makes sure that one controller acts at a time. A Lease counts as expired when it has not changed for its
// duration by our own clock, so the clocks need not agree. A call blocks for up to twenty seconds. Not thread-safe.
class Lease {
 public:
  explicit Lease(const Options& options);

  // Acquires or renews it where that is due. True if it is ours for long enough to begin one more change.
  Result<bool> hold();
  // Lets the next controller start at once.
  void release();

 private:
  // False if another controller wrote it first.
  Result<bool> write(const std::string& holder);

  kube_api::ApiClient api_;
  std::string leases_path_;
  std::string holder_;
  std::chrono::seconds duration_;
  std::string resource_version_;        // empty: there is no Lease
  Duration version_first_seen_{};       // an uptime
  std::optional<Duration> renewed_at_;  // an uptime; set only while the Lease is ours
};

}  // namespace gpuwitness::remediate
