#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness::net {

// Writes Prometheus's text format. Every series gets the label `node`, unless that is empty. Not thread-safe.
class Exposition {
 public:
  struct Label {
    std::string_view name;  // empty: leave the label out
    std::string_view value;
  };

  using Families = std::vector<std::array<std::string_view, 3>>;  // name, type and help

  // If `seen` is given, every family is added to it, whether or not it has samples.
  explicit Exposition(std::string_view node, Families* seen = nullptr);

  // Starts a metric family. One without samples is not written. The three texts must outlive its samples.
  void family(std::string_view name, std::string_view type, std::string_view help);
  void sample(std::initializer_list<Label> labels, double value) { sample(node_, labels, value); }
  // Writes a sample that has the labels from prepare() instead of `node`.
  void sample(std::string_view prepared, std::initializer_list<Label> labels, double value);
  static std::string prepare(std::initializer_list<Label> labels);
  std::string take() { return std::move(text_); }

 private:
  Families* seen_;
  std::string text_;
  std::string node_;
  std::string_view name_;
  std::string_view type_;
  std::string_view help_;  // empty once written
};

}  // namespace gpuwitness::net
