// Reads the cloud vendors' maintenance and fault notices. Pure functions, which any thread may call.
#pragma once

#include "base/result.h"
#include "model/facts.h"

namespace gpuwitness::cloud {

enum class Vendor : uint8_t { kAws, kGcp, kAzure, kAlibaba, kTencent, kVolcengine };
constexpr auto names_of(Vendor) { return name_list("aws", "gcp", "azure", "alibaba", "tencent", "volcengine"); }

// The notices in `payload` that are about `instance`. `instance` may be empty if the payload names at most one.
// A payload of an unexpected shape is an error, and never "no notices". An unknown status leaves a notice open.
Result<Notices> read_notices(Vendor vendor, std::string_view payload, const std::string& instance);

}  // namespace gpuwitness::cloud
