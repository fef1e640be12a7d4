// The records that log services export, such as Loki, Elasticsearch and CloudWatch. Each has its own names for the same
// few fields. Nothing here blocks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apps/scan/read/parsed_line.h"

namespace gpuwitness::scan {

class ExportRecord {
 public:
  // `name` is in lower case, with a dot after the name of each object that it is in.
  void set(std::string_view name, std::string_view value);
  // Takes over what a group of records says of all of them.
  void inherit(const ExportRecord& group);

  // Whether fields with these names give a message, and a host or a time.
  static bool can_be_made_of(const std::vector<std::string>& names);

  bool has_message() const { return !message_.value.empty(); }
  // As one line.
  std::string message() const;
  const std::string& host() const { return host_.value; }
  Envelope envelope() const;

 private:
  // The value of the best name so far; a lower rank is better.
  struct Choice {
    std::string value;
    size_t rank = SIZE_MAX;

    void offer(std::string_view other, size_t other_rank);
  };

  Choice message_;
  Choice host_;
  Choice date_;
  Choice program_;
  Choice transport_;
  bool is_from_kernel_source_ = false;
};

}  // namespace gpuwitness::scan
