#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/document.h"
#include "base/enum_names.h"
#include "base/result.h"
#include "base/time.h"
#include "cli/options.h"
#include "platform/net/sockets.h"

namespace gpuwitness::cli {

// What a command was called with: its operands, and the value of each option from the flags, the environment and the
// configuration file. Every value has been checked against its option's type. Immutable, so any thread may read it.
class Arguments {
 public:
  using Values = std::map<const Option*, std::string>;

  // Reads the environment and the configuration file. A flag outranks the environment, which outranks the file.
  // `accepted` are the command's options.
  static Result<Arguments> gather(const Values& flags, std::vector<std::string> operands, const OptionList& accepted);

  const std::vector<std::string>& operands() const { return operands_; }

  // Whether it was given anywhere.
  bool is_set(const Option& option) const { return values_.contains(&option); }
  // Whether it is on the command line itself, and not only in the file or environment that is shared with the agent.
  bool is_flag(const Option& option) const { return flags_.contains(&option); }

  // Each of these gives the value, else the option's default, else nothing.
  std::string text(const TextOption& option) const { return value_of(option); }
  std::string text(const LanguageOption& option) const { return value_of(option); }
  bool is_on(const SwitchOption& option) const { return value_of(option) == "true"; }
  std::optional<int> number(const NumberOption& option) const;
  std::optional<Duration> duration(const DurationOption& option) const { return parse_duration(value_of(option)); }
  net::Address address(const AddressOption& option) const;
  // Commas, spaces or line breaks separate the values.
  std::vector<std::string> list(const ListOption& option) const;
  // A flag gives one value each time. In a variable or the file, spaces or line breaks separate them.
  std::vector<std::string> list(const SecretListOption& option) const;

  // These check that each value is one of `known`, whatever its case and with '-' for '_', and give it as spelt there.
  Result<std::vector<std::string>> choices(const ListOption& option, const std::vector<std::string>& known) const;
  Result<std::string> choice(const TextOption& option, const std::vector<std::string>& known) const;
  template <class Enum>
  Result<Enum> choice(const TextOption& option) const {
    return choice(option, all_names<Enum>()).map([](const std::string& word) { return *from_name<Enum>(word); });
  }

 private:
  std::string value_of(const Option& option) const;
  // Keeps a value that is there already. `origin` says where this one came from, for the error.
  Result<> add_value(const Option& option, std::string_view value, const std::string& origin);
  Result<> read_environment(const OptionList& accepted);
  Result<> read_config_file(const std::string& path);

  Values flags_;
  Values values_;
  std::vector<std::string> operands_;
};

// Reads a YAML or JSON file. Errors name the file.
Result<Document> load_document(const std::string& path);

}  // namespace gpuwitness::cli
