// The one table of options. It drives the flags, the configuration file, the environment and the help.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuwitness::cli {

enum class ValueType : uint8_t { kSwitch, kText, kDuration, kNumber, kAddress, kLanguage, kList, kSecretList };

struct Option {
  enum class Scope : uint8_t {
    kSetting,  // also a key of --config and a variable GPUWITNESS_<NAME>
    kFlagOnly,
  };

  std::string_view name;
  ValueType type;
  std::string_view placeholder;
  std::string_view fallback;
  std::string_view help;
  Scope scope = Scope::kSetting;
};

std::span<const Option> options();
const Option* find_option(std::string_view name);
std::string variable_name(const Option& option);

// The value in its usual spelling, or what is wrong with it.
Result<std::string> check_value(const Option& option, std::string_view value);

}  // namespace gpuwitness::cli
