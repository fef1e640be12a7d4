#pragma once

#include "apps/remediate/options.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::remediate {

// Makes sure that one controller acts at a time. A Lease counts as expired when it has not changed for its
// duration by our own clock, so the clocks need not agree. Not thread-safe.
class Lease {
 public:
  explicit Lease(const Options& options);

  // Takes or renews it where that is due. True if it is ours for long enough to begin one more change.
  Result<bool> hold();
  // Lets the next controller start at once.
  void release();

 private:
  Result<bool> write(const std::string& holder);

  kube_api::ApiClient api_;
  std::string folder_;
  std::string holder_;
  std::chrono::seconds duration_;
  std::string version_;  // empty: there is no Lease
  Duration version_seen_{};
  std::optional<Duration> renewed_;
};

}  // namespace gpuwitness::remediate
