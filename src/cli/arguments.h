#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/document.h"
#include "base/result.h"
#include "base/time.h"

namespace gpuwitness::cli {

// What a command was called with. Every value has been checked against its option.
class Arguments {
 public:
  using Flags = std::map<std::string, std::string, std::less<>>;

  // A flag outranks the environment, which outranks the file. `accepted` are the command's options.
  static Result<Arguments> gather(const Flags& flags, std::vector<std::string> operands,
                                  const std::vector<std::string_view>& accepted);

  // The value, the option's default, or empty.
  std::string text(std::string_view option) const;
  // Whether it stands on the command line itself, and not only in the file or environment that the agent shares.
  bool is_flag(std::string_view option) const { return flags_.contains(option); }
  bool is_set(std::string_view option) const { return values_.contains(option); }
  // The values of a list or a repeatable option. In a variable, spaces or line breaks stand between them.
  std::vector<std::string> list(std::string_view option) const;
  // The same, where each must be one of `known`.
  Result<std::vector<std::string>> choices(std::string_view option, const std::vector<std::string>& known) const;
  Result<std::string> choice(std::string_view option, const std::vector<std::string>& known) const;
  bool is_on(std::string_view option) const { return text(option) == "true"; }
  std::optional<Duration> duration(std::string_view option) const { return parse_duration(text(option)); }
  const std::vector<std::string>& operands() const { return operands_; }

 private:
  Result<> set(std::string_view option, std::string_view value, const std::string& where);
  Result<> read_environment(const std::vector<std::string_view>& accepted);
  Result<> read_file(const std::string& path);

  Flags flags_;
  Flags values_;
  std::vector<std::string> operands_;
};

// Errors name the file.
Result<Document> load_document(const std::string& path);

}  // namespace gpuwitness::cli
