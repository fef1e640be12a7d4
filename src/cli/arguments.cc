#include "cli/arguments.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/options.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxDocumentBytes = 1 << 20;
constexpr size_t kMaxTypoDistance = 3;

std::vector<std::string> setting_names(std::string (*spell)(const Option&)) {
  std::vector<std::string> names;
  for (const Option& option : options()) {
    if (option.scope == Option::Scope::kSetting) names.push_back(spell(option));
  }
  return names;
}

// Only a near miss is refused. Others share the prefix: Kubernetes sets GPUWITNESS_PORT and more for a
// Service of that name.
Result<> refuse_misspelt_variables(bool warn_of_others) {
  const auto known = setting_names(variable_name);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable(before(*entry, "="));
    if (!variable.starts_with("GPUWITNESS_") || std::ranges::count(known, variable) > 0) continue;
    if (contains(variable, "_PORT") || contains(variable, "_SERVICE_")) continue;
    const std::string meant = nearest(variable, known);
    const size_t own_letters = variable.size() - variable.find('_') - 1;
    if (edit_distance(lower(variable), lower(meant)) <= std::min(kMaxTypoDistance, own_letters / 3)) {
      return fail("unknown variable {}; did you mean {}?", sanitize(variable), meant);
    }
    if (warn_of_others) os::log("ignoring the unknown variable {}; the nearest is {}", sanitize(variable), meant);
  }
  return {};
}

}  // namespace

Result<Document> load_document(const std::string& path) {
  const auto text = archive::read_text_file(path, kMaxDocumentBytes);
  if (!text) return propagate(text);
  auto document = parse_document(*text);
  if (!document) return fail("{}: {}", sanitize(path), document.error().message);
  return document;
}

Result<> Arguments::set(std::string_view option, std::string_view value, const std::string& where) {
  const auto checked = check_value(*find_option(option), value);
  if (!checked) return fail("{} cannot be '{}': {}", where, sanitize(value), checked.error().message);
  values_.try_emplace(std::string(option), *checked);
  return {};
}

Result<> Arguments::read_environment(const std::vector<std::string_view>& accepted) {
  if (auto checked = refuse_misspelt_variables(std::ranges::count(accepted, "listen") > 0); !checked) return checked;
  for (const std::string_view option : accepted) {
    const Option& row = *find_option(option);
    const auto value = row.scope == Option::Scope::kSetting ? os::environment(variable_name(row)) : std::nullopt;
    if (!value) continue;
    if (auto done = set(option, *value, variable_name(row)); !done) return done;
  }
  return {};
}

// One file serves every command, so all settings are accepted in it.
Result<> Arguments::read_file(const std::string& path) {
  const auto document = load_document(path);
  if (!document) return propagate(document);
  if (!document->is_map_or_empty()) return fail("{}: expected lines such as 'interval: 15s'", sanitize(path));
  auto known = setting_names([](const Option& option) { return std::string(option.name); });
  std::erase(known, "config");
  std::set<std::string> seen;
  for (const Document& item : document->items) {
    std::string key = lower(item.key);
    std::ranges::replace(key, '_', '-');
    const std::string where = fmt::format("{}: line {}", sanitize(path), item.line);
    if (std::ranges::count(known, key) == 0) {
      return fail("{}: unknown key '{}'; did you mean '{}'?", where, sanitize(item.key), nearest(key, known));
    }
    if (!seen.insert(key).second) return fail("{}: '{}' is given twice; keep one", where, key);
    std::string value = item.text;
    const ValueType type = find_option(key)->type;
    const bool takes_list = type == ValueType::kSecretList || type == ValueType::kList;
    for (const Document& part : item.items) {
      if (!takes_list || item.shape != Document::Shape::kList || part.shape != Document::Shape::kText) {
        return fail("{}: {} takes {}", where, key,
                    type == ValueType::kSecretList ? "a list of CHANNEL=URL"
                    : takes_list                   ? "a list of words"
                                                   : "a single value");
      }
      value += part.text + "\n";
    }
    if (auto done = set(key, value, fmt::format("{}: {}", where, key)); !done) return done;
  }
  return {};
}

Result<Arguments> Arguments::gather(const Flags& flags, std::vector<std::string> operands,
                                    const std::vector<std::string_view>& accepted) {
  Arguments arguments;
  arguments.flags_ = flags;
  arguments.operands_ = std::move(operands);
  for (const auto& [option, value] : flags) {
    if (const auto done = arguments.set(option, value, "--" + option); !done) return propagate(done);
  }
  if (const auto done = arguments.read_environment(accepted); !done) return propagate(done);
  if (const std::string path = arguments.text("config"); !path.empty()) {
    if (const auto done = arguments.read_file(path); !done) return propagate(done);
  }
  return arguments;
}

std::vector<std::string> Arguments::list(std::string_view option) const {
  std::string all = text(option);
  const bool of_words = find_option(option)->type == ValueType::kList;
  if (of_words) std::ranges::replace(all, ',', '\n');
  if (of_words || !is_flag(option)) std::ranges::replace(all, ' ', '\n');
  std::vector<std::string> values;
  for (const std::string_view value : split(all, "\n")) {
    if (!trim(value).empty()) values.emplace_back(value);
  }
  return values;
}

Result<std::vector<std::string>> Arguments::choices(std::string_view option,
                                                    const std::vector<std::string>& known) const {
  std::vector<std::string> words = list(option);
  for (std::string& word : words) {
    const std::string meant = nearest(lower(word), known);
    const auto plain = [](std::string text) {
      std::ranges::replace(text, '-', '_');
      return text;
    };
    if (plain(lower(word)) != plain(meant))
      return fail("{} cannot be '{}': it takes {}; did you mean '{}'?", option, sanitize(word, 60), join(known, ", "),
                  meant);
    word = meant;
  }
  return words;
}

Result<std::string> Arguments::choice(std::string_view option, const std::vector<std::string>& known) const {
  const auto words = choices(option, known);
  if (!words) return propagate(words);
  if (words->size() != 1) return fail("{} takes one of {}", option, join(known, ", "));
  return words->front();
}

std::string Arguments::text(std::string_view option) const {
  const auto found = values_.find(option);
  return found != values_.end() ? found->second : std::string(find_option(option)->fallback);
}

}  // namespace gpuwitness::cli
