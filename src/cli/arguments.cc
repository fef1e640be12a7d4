#include "cli/arguments.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxDocumentBytes = 1 << 20;
constexpr size_t kMaxTypoDistance = 3;
constexpr std::string_view kVariablePrefix = "GPUWITNESS_";

bool is_near_miss(const std::string& variable, const std::string& known) {
  const size_t letters = variable.size() - kVariablePrefix.size();
  return edit_distance(lower(variable), lower(known)) <= std::min(kMaxTypoDistance, letters / 3);
}

// Only a near miss is refused, because others share the prefix: Kubernetes sets GPUWITNESS_PORT and more for a
// Service of that name.
Result<> refuse_misspelt_variables(bool warn_of_others) {
  std::vector<std::string> known;
  for (const Option* option : all_options()) {
    if (option->is_setting()) known.push_back(variable_name(*option));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable(before(*entry, "="));
    if (!variable.starts_with(kVariablePrefix) || std::ranges::count(known, variable) > 0) continue;
    const bool is_from_kubernetes = contains(variable, "_PORT") || contains(variable, "_SERVICE_");
    if (is_from_kubernetes) continue;
    const std::string meant = nearest(variable, known);
    if (is_near_miss(variable, meant)) return fail("unknown variable {}; did you mean {}?", sanitize(variable), meant);
    if (warn_of_others) os::log("ignoring the unknown variable {}; the nearest is {}", sanitize(variable), meant);
  }
  return {};
}

// Lower case, with '-' for '_'.
std::string normalized(std::string_view word) {
  std::string text = lower(word);
  std::ranges::replace(text, '_', '-');
  return text;
}

// One file serves every command, so it may hold any setting, except the name of another file.
Result<const Option*> setting_for_key(const std::string& key) {
  const std::string wanted = normalized(key);
  std::vector<std::string> known;
  for (const Option* option : all_options()) {
    if (!option->is_setting() || option == &opt::kConfig) continue;
    if (option->name == wanted) return option;
    known.emplace_back(option->name);
  }
  return fail("unknown key '{}'{}", sanitize(key),
              suggestion(wanted, known, "; gpuwitness reference flags lists the keys"));
}

std::string_view expected_shape(const Option& option) {
  if (option.type == ValueType::kSecretList) return "a list of CHANNEL=URL";
  return option.is_list() ? "a list of words" : "a single value";
}

// The value of one entry of the file. A list gives one line for each of its values.
Result<std::string> entry_value(const Option& option, const Document& entry) {
  std::string value = entry.text;
  for (const Document& part : entry.items) {
    const bool is_list_of_words = entry.shape == Document::Shape::kList && part.shape == Document::Shape::kText;
    if (!option.is_list() || !is_list_of_words) return fail("{} takes {}", option.name, expected_shape(option));
    value += part.text + "\n";
  }
  return value;
}

// The values between line breaks and any of `separators`. Blank ones are left out.
std::vector<std::string> split_values(std::string text, std::string_view separators) {
  for (const char separator : separators) std::ranges::replace(text, separator, '\n');
  std::vector<std::string> values;
  for (const std::string_view value : split(text, "\n")) {
    if (!trim(value).empty()) values.emplace_back(value);
  }
  return values;
}

Result<std::vector<std::string>> match_choices(const Option& option, std::vector<std::string> words,
                                               const std::vector<std::string>& known) {
  for (std::string& word : words) {
    const std::string meant = nearest(lower(word), known);
    if (normalized(word) != normalized(meant)) {
      return fail("{} cannot be '{}': it takes {}{}", option.name, sanitize(word, 60), join(known, ", "),
                  suggestion(word, known, ""));
    }
    word = meant;
  }
  return words;
}

}  // namespace

Result<Document> load_document(const std::string& path) {
  const auto text = archive::read_text_file(path, kMaxDocumentBytes);
  if (!text) return propagate(text);
  auto document = parse_document(*text);
  if (!document) return fail("{}: {}", sanitize(path), document.error().message);
  return document;
}

Result<Arguments> Arguments::gather(const Values& flags, std::vector<std::string> operands,
                                    const OptionList& accepted) {
  Arguments arguments;
  arguments.flags_ = flags;
  arguments.operands_ = std::move(operands);
  for (const auto& [option, value] : flags) {
    const auto added = arguments.add_value(*option, value, fmt::format("--{}", option->name));
    if (!added) return propagate(added);
  }
  if (const auto read = arguments.read_environment(accepted); !read) return propagate(read);
  if (const std::string path = arguments.text(opt::kConfig); !path.empty()) {
    if (const auto read = arguments.read_config_file(path); !read) return propagate(read);
  }
  return arguments;
}

Result<> Arguments::add_value(const Option& option, std::string_view value, const std::string& origin) {
  const auto checked = check_value(option, value);
  if (!checked) return fail("{} cannot be '{}': {}", origin, sanitize(value), checked.error().message);
  values_.try_emplace(&option, *checked);
  return {};
}

Result<> Arguments::read_environment(const OptionList& accepted) {
  const bool is_server = std::ranges::count(accepted, &opt::kListen) > 0;
  if (auto checked = refuse_misspelt_variables(is_server); !checked) return checked;
  for (const Option* option : accepted) {
    if (!option->is_setting()) continue;
    const std::string variable = variable_name(*option);
    const auto value = os::environment(variable);
    if (!value) continue;
    if (auto added = add_value(*option, *value, variable); !added) return added;
  }
  return {};
}

Result<> Arguments::read_config_file(const std::string& path) {
  const auto document = load_document(path);
  if (!document) return propagate(document);
  if (!document->is_map_or_empty()) return fail("{}: expected lines such as 'interval: 15s'", sanitize(path));
  std::set<const Option*> seen;
  for (const Document& entry : document->items) {
    const std::string place = fmt::format("{}: line {}", sanitize(path), entry.line);
    const auto setting = setting_for_key(entry.key);
    if (!setting) return fail("{}: {}", place, setting.error().message);
    const Option& option = **setting;
    if (seen.contains(&option)) return fail("{}: '{}' is given twice; keep one", place, option.name);
    seen.insert(&option);
    const auto value = entry_value(option, entry);
    if (!value) return fail("{}: {}", place, value.error().message);
    if (auto added = add_value(option, *value, fmt::format("{}: {}", place, option.name)); !added) return added;
  }
  return {};
}

std::string Arguments::value_of(const Option& option) const {
  const auto found = values_.find(&option);
  return found != values_.end() ? found->second : std::string(option.default_value);
}

std::optional<int> Arguments::number(const NumberOption& option) const { return parse_integer<int>(value_of(option)); }

net::Address Arguments::address(const AddressOption& option) const {
  return net::parse_address(value_of(option)).value_or(net::Address());
}

std::vector<std::string> Arguments::list(const ListOption& option) const {
  return split_values(value_of(option), ", ");
}

std::vector<std::string> Arguments::list(const SecretListOption& option) const {
  return split_values(value_of(option), is_flag(option) ? "" : " ");
}

Result<std::vector<std::string>> Arguments::choices(const ListOption& option,
                                                    const std::vector<std::string>& known) const {
  return match_choices(option, list(option), known);
}

Result<std::string> Arguments::choice(const TextOption& option, const std::vector<std::string>& known) const {
  const auto words = match_choices(option, split_values(value_of(option), is_flag(option) ? "" : " "), known);
  if (!words) return propagate(words);
  if (words->size() != 1) return fail("{} takes one of {}", option.name, join(known, ", "));
  return words->front();
}

}  // namespace gpuwitness::cli
