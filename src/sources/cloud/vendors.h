// Reads the cloud vendors' maintenance and fault notices.
#pragma once

#include "base/result.h"
#include "model/facts.h"

namespace gpuwitness::cloud {

enum class Vendor : uint8_t { kAws, kGcp, kAzure, kAlibaba, kTencent, kVolcengine };
constexpr auto names_of(Vendor) { return name_list("aws", "gcp", "azure", "alibaba", "tencent", "volcengine"); }

// Those that are about `instance`, which may be empty if the payload names at most one. A payload of another shape
// is an error and never "no notice", and a status that is not known leaves a notice open.
Result<Notices> read_notices(Vendor vendor, std::string_view payload, const std::string& instance);

}  // namespace gpuwitness::cloud
