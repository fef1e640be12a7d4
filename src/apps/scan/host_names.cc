#include "apps/scan/host_names.h"

#include <re2/re2.h>

#include "base/text.h"

namespace gpuwitness::scan {
namespace {

std::string_view short_form(std::string_view name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_address ? name : before(name, ".");
}

}  // namespace

std::string shape_of(std::string name) {
  static const RE2 kNumber(R"(\d+)", RE2::Latin1);
  RE2::GlobalReplace(&name, kNumber, "#");
  return name;
}

void HostNames::add(const std::string& name) {
  std::string& spelling = spellings_[lower(name)];
  spelling = std::max(spelling, name);
  if (short_form(name) != name) long_forms_[lower(short_form(name))].insert(lower(name));
}

std::string HostNames::find(std::string_view name) const {
  const std::string short_name = lower(short_form(name));
  const auto long_forms = long_forms_.find(short_name);
  const size_t domains = long_forms == long_forms_.end() ? 0 : long_forms->second.size();
  const bool is_other_domain = domains > 0 && short_name != lower(name) && !long_forms->second.contains(lower(name));
  if (domains > 1 || is_other_domain) return spelling_of(lower(name));
  if (spellings_.contains(short_name) || domains == 0) return spelling_of(short_name);
  return spelling_of(*long_forms->second.begin());
}

std::string HostNames::spelling_of(const std::string& name) const {
  const auto found = spellings_.find(name);
  return found == spellings_.end() ? "" : found->second;
}

}  // namespace gpuwitness::scan
