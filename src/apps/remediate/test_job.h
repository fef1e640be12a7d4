// Tests a node before its return. It can be repeated at any time.
#pragma once

#include "apps/remediate/node.h"
#include "apps/remediate/options.h"

namespace gpuwitness::remediate {

enum class TestResult : uint8_t { kRunning, kPassed, kFailed };
// Starts the site's Job on the node if this remediation has none yet.
Result<TestResult> run_test(kube_api::ApiClient& api, const Options& options, const Node& node);

}  // namespace gpuwitness::remediate
