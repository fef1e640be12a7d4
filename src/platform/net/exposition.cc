#include "platform/net/exposition.h"

#include <array>
#include <charconv>

namespace gpuwitness::net {
namespace {

void append_quoted(std::string& out, std::string_view value) {
  out += '"';
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  out += '"';
}

void append_labels(std::string& out, std::initializer_list<Exposition::Label> labels) {
  for (const Exposition::Label& label : labels) {
    if (label.name.empty()) continue;
    out.append(out.back() == '{' ? "" : ",").append(label.name).append("=");
    append_quoted(out, label.value);
  }
}

}  // namespace

Exposition::Exposition(std::string_view node, Families* seen) : seen_(seen) {
  if (!node.empty()) append_quoted(node_.append("node="), node);
}

void Exposition::family(std::string_view name, std::string_view type, std::string_view help) {
  if (seen_ != nullptr) seen_->push_back({name, type, help});
  name_ = name;
  type_ = type;
  help_ = help;
}

std::string Exposition::prepare(std::initializer_list<Label> labels) {
  std::string text = "{";
  append_labels(text, labels);
  return text.substr(1);
}

void Exposition::sample(std::string_view prepared, std::initializer_list<Label> labels, double value) {
  if (!help_.empty()) {
    text_.append("# HELP ").append(name_).append(" ").append(help_);
    text_.append("\n# TYPE ").append(name_).append(" ").append(type_).append("\n");
    help_ = {};
  }
  text_.append(name_).append("{").append(prepared);
  append_labels(text_, labels);
  std::array<char, 400> number;  // the longest double without an exponent
  char* end = std::to_chars(number.data(), number.data() + number.size(), value, std::chars_format::fixed).ptr;
  text_ += '}';
  if (text_.ends_with("{}")) text_.resize(text_.size() - 2);
  text_.append(" ").append(number.data(), end).append("\n");
}

}  // namespace gpuwitness::net
