#include "apps/tools/profile_file.h"

#include "base/text.h"

namespace gpuwitness::tools {
namespace {

// An empty value leaves `field` absent.
template <class T>
Result<> read_positive_number(const Document& item, std::optional<T>& field) {
  if (item.text.empty()) return {};
  std::string_view rest = item.text;
  const double number = consume_decimal(rest).value_or(0);
  const bool is_in_range = rest.empty() && number > 0 && number < 1e9;
  if (!is_in_range || static_cast<T>(number) != number) {
    return fail("line {}: {} cannot be '{}'; it takes a number above zero, or null", item.line, item.key,
                sanitize(item.text));
  }
  field = static_cast<T>(number);
  return {};
}

Result<> check_format(const Document& item) {
  if (item.text == "1" || item.text == "1.0") return {};
  return fail("line {}: it has format {}, and this release knows only 1; use a newer gpuwitness", item.line,
              sanitize(item.text));
}

Result<> read_profile_field(const Document& item, Profile& profile) {
  const std::vector<std::string> keys = {"format",     "device_name", "driver_version",    "compute_capability",
                                         "memory_mib", "gpu_count",   "power_limit_watts", "power_mode",
                                         "filled",     "conditions"};
  const std::string key = lower(item.key);
  if (std::ranges::count(keys, key) == 0)
    return fail("line {}: unknown key '{}'{}", item.line, sanitize(item.key),
                suggestion(key, keys, "; a profile has " + join(keys, ", ")));
  if (key == "filled" || key == "conditions") return {};
  if (item.shape != Document::Shape::kText) return fail("line {}: {} takes a single value", item.line, key);

  if (key == "format") return check_format(item);
  if (key == "memory_mib") return read_positive_number(item, profile.memory_mib);
  if (key == "gpu_count") return read_positive_number(item, profile.gpu_count);
  if (key == "power_limit_watts") return read_positive_number(item, profile.power_limit_watts);
  const std::string text = sanitize(trim(item.text));
  if (key == "device_name") profile.device_name = text;
  if (key == "driver_version") profile.driver_version = text;
  if (key == "compute_capability") profile.compute_capability = text;
  if (key == "power_mode") profile.power_mode = text;
  return {};
}

}  // namespace

Result<Profile> read_profile(const Document& document) {
  if (document.shape != Document::Shape::kMap)
    return fail("this is no profile; write one with gpuwitness profile --output FILE");
  Profile profile;
  for (const Document& item : document.items) {
    if (const auto read = read_profile_field(item, profile); !read) return propagate(read);
  }
  return profile;
}

}  // namespace gpuwitness::tools
