#include "api/exposition.h"

#include <array>
#include <charconv>

namespace gpuwitness::api {
namespace {

void append_quoted(std::string& out, std::string_view value) {
  out += '"';
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  out += '"';
}

}  // namespace

Exposition::Exposition(std::string_view node) {
  if (!node.empty()) append_quoted(node_.append("node="), node);
}

void Exposition::family(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  type_ = type;
  help_ = help;
}

void Exposition::sample(std::initializer_list<Label> labels, double value) {
  if (!help_.empty()) {
    text_.append("# HELP ").append(name_).append(" ").append(help_);
    text_.append("\n# TYPE ").append(name_).append(" ").append(type_).append("\n");
    help_ = {};
  }
  text_.append(name_).append("{").append(node_);
  for (const Label& label : labels) {
    if (label.name.empty()) continue;
    text_.append(text_.back() == '{' ? "" : ",").append(label.name).append("=");
    append_quoted(text_, label.value);
  }
  std::array<char, 400> number;  // the longest double without an exponent
  char* end = std::to_chars(number.data(), number.data() + number.size(), value, std::chars_format::fixed).ptr;
  text_ += '}';
  if (text_.ends_with("{}")) text_.resize(text_.size() - 2);
  text_.append(" ").append(number.data(), end).append("\n");
}

}  // namespace gpuwitness::api
