#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace gpuwitness::scan {

// "gpu-07" and "gpu-113" have one shape.
std::string shape_of(std::string name);

// Spells each host in one way. gpu-17 is gpu-17.example.org, unless two domains have a gpu-17.
class HostNames {
 public:
  void add(const std::string& name);
  // Empty if no such name has been added.
  std::string find(std::string_view name) const;

 private:
  std::string spelling_of(const std::string& name) const;

  std::map<std::string, std::string> spellings_;             // by the name in lower case
  std::map<std::string, std::set<std::string>> long_forms_;  // by the short name
};

}  // namespace gpuwitness::scan
