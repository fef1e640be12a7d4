#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::kernel_log {

// Tells a log from what only looks healthy because it holds no log: nothing, binary data, an error message.
class TextCheck {
 public:
  // Give it every block in order; it looks only at the start of the text.
  void look_at(std::string_view block);
  // A known binary format, in which a match would mean nothing.
  bool known_binary() const { return !format_.empty(); }
  // An archive of a kind that is not read.
  bool may_hide_logs() const { return format_.ends_with("unpack it first"); }
  bool binary() const;
  // Why this is no log; nothing if it is one.
  std::optional<std::string> problem() const;

 private:
  bool started_ = false;
  std::string_view format_;
  std::string sample_;  // without NUL bytes and leading space
};

}  // namespace gpuwitness::kernel_log
