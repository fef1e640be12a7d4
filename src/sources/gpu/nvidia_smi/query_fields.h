#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/field.h"

namespace gpuwitness::gpu {

// The fields of the main query that the installed driver accepts. That must be known, since one unknown field fails
// the whole query. They are learnt from --help-query-gpu, and from the fields that a query rejects.
//
// Not thread-safe. Nothing blocks.
class QueryFields {
 public:
  // What to ask for. The GPU's name is last, as it may contain a comma.
  std::vector<std::string> names() const;
  bool offers(Field field) const;

  // Whether --help-query-gpu should be run before the next query.
  bool needs_field_list() const { return state_ == State::kGuessed; }
  // Ignores output that is no such list.
  void learn_field_list(std::string_view help_output);
  // Stops asking for a field that a query rejected. False if that changes nothing.
  bool drop(const std::string& name);
  // A query for all GPUs has worked, so the list is no longer needed.
  void confirm() { state_ = State::kKnown; }
  // Another driver has other fields, so a new version starts the learning again.
  void set_driver_version(const std::string& version);

 private:
  enum class State : uint8_t { kGuessed, kKnown };

  State state_ = State::kGuessed;
  std::set<std::string, std::less<>> unsupported_;
  std::string driver_version_;
};

}  // namespace gpuwitness::gpu
