// From the command line to the call of one command. This is the only file that may include CLI11, which is slow to
// compile.
#include <CLI/CLI.hpp>

#include "base/built_in.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "outputs/compat/gpud/flags.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "gpuwitness tells which GPU of a node is broken now, and what to do.\n\n"
      "Usage: gpuwitness COMMAND [FLAGS]\n";
  std::string_view task;
  for (const Command& command : commands) {
    if (command.task != task) text += fmt::format("\n{}:\n", command.task);
    task = command.task;
    text += fmt::format("  {:<13}{}\n", command.name, command.summary);
  }
  return text + "\nSee gpuwitness COMMAND --help.\n";
}

Result<const Command*> find_command(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == word) return &command;
    names.emplace_back(command.name);
  }
  if (word.starts_with('-')) return fail("the command comes before its flags; see gpuwitness --help");
  return fail("there is no command '{}'{}", sanitize(word),
              suggestion(compat::counterpart_of(word), names, "; gpuwitness --help lists them"));
}

bool looks_like_flag(std::string_view word) { return word.size() > 1 && word.starts_with('-'); }

// CLI11 takes every word that it does not know for an operand, misspelt flags included.
Result<> refuse_unknown_flags(const Command& command, const std::vector<std::string>& words) {
  const auto unknown = std::ranges::find_if(words, looks_like_flag);
  if (unknown == words.end()) return {};
  const std::string_view flag = before(*unknown, "=");
  if (command.options.empty()) return fail("{} has no flag {}", command.name, sanitize(flag));
  const std::string_view word = flag.substr(flag.starts_with("--") ? 2 : 1);
  if (suggestion(word, option_names(command), "").empty())
    return fail("{0} has no flag {1}; see gpuwitness {0} --help", command.name, sanitize(flag));
  return fail("{} has no flag {}; did you mean --{}?", command.name, sanitize(flag),
              nearest(word, option_names(command)));
}

Result<> refuse_extra_operands(const Command& command, const std::vector<std::string>& operands) {
  if (operands.size() <= command.max_operands) return {};
  // A stray URL may be a secret, so only its scheme is repeated.
  return fail("{} does not expect '{}'; see gpuwitness {} --help", command.name,
              sanitize(before(operands[command.max_operands], "//")), command.name);
}

std::string flag_of(const Option& option) { return fmt::format("--{}", option.name); }

std::string help_for(const Command& command, const Option& option) {
  if (command.own_help.contains(&option)) return std::string(command.own_help.at(&option));
  if (option.type == ValueType::kSwitch || option.default_value.empty()) return std::string(option.help);
  return fmt::format("{} [{}]", option.help, option.default_value);
}

void declare_option(CLI::App& parser, const Option& option, const std::string& help) {
  if (option.type == ValueType::kSwitch) {
    parser.add_flag(flag_of(option), help);
    return;
  }
  CLI::Option* declared =
      parser.add_option(flag_of(option))->description(help)->type_name(std::string(option.placeholder));
  // A wrapper script may give a setting that its caller overrides. Two values for --gpu, though, are a mistake.
  if (option.is_setting()) declared->take_last();
  if (option.is_list()) declared->take_all();
}

Result<Arguments::Values> collect_flags(const Command& command, const CLI::App& parser) {
  Arguments::Values flags;
  for (const Option* option : command.options) {
    const std::vector<std::string>& given = parser.get_option(flag_of(*option))->results();
    if (given.empty()) continue;
    if (!option->is_setting() && given.front() != given.back())
      return fail("--{} is given twice; call {} once for each", option->name, command.name);
    const bool takes_free_text = option == &opt::kNote || option == &opt::kText;
    if (!takes_free_text && given.back().starts_with("--"))
      return fail("--{} needs a value before {}", option->name, sanitize(before(given.back(), "=")));
    flags.emplace(option, option->is_list() ? join(given, "\n") : given.back());
  }
  return flags;
}

// Removes "--" and all that follows it from `words`, and returns what followed. Those are operands, whatever they
// look like.
std::vector<std::string> split_off_literal_operands(std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end()) return {};
  std::vector<std::string> literal(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return literal;
}

Result<Arguments> collect_arguments(const Command& command, const CLI::App& parser,
                                    const std::vector<std::string>& literal_operands) {
  const auto flags = collect_flags(command, parser);
  if (!flags) return propagate(flags);
  std::vector<std::string> operands = parser.remaining();
  if (const auto checked = refuse_unknown_flags(command, operands); !checked) return propagate(checked);
  operands.insert(operands.end(), literal_operands.begin(), literal_operands.end());
  if (const auto checked = refuse_extra_operands(command, operands); !checked) return propagate(checked);
  return Arguments::gather(*flags, std::move(operands), command.options);
}

// The configuration file is shared, so it may set a level for a command that takes none.
Result<> set_log_level(const Command& command, const Arguments& arguments) {
  if (std::ranges::count(command.options, &opt::kLogLevel) == 0) return {};
  return arguments.choice<os::LogLevel>(opt::kLogLevel).map([](os::LogLevel level) { os::log_level = level; });
}

int parse_and_run(const Command& command, std::vector<std::string> words) {
  const std::string usage =
      fmt::format("gpuwitness {}{}{}", command.name, command.operands.empty() ? "" : " ", command.operands);
  CLI::App parser(std::string(command.summary), usage);
  parser.allow_extras();
  parser.footer(std::string(command.footer));
  for (const Option* option : command.options) declare_option(parser, *option, help_for(command, *option));

  const std::vector<std::string> literal_operands = split_off_literal_operands(words);
  std::ranges::reverse(words);  // CLI11 consumes them from the back
  try {
    parser.parse(words);
  } catch (const CLI::CallForHelp&) {
    print(parser.help());
    return 0;
  } catch (const CLI::Error& error) {
    return report_error({fmt::format("{}; see gpuwitness {} --help", sanitize(error.what()), command.name)},
                        kExitWrongCall);
  }

  const auto arguments = collect_arguments(command, parser, literal_operands);
  if (!arguments) return report_error(arguments.error(), kExitWrongCall);
  if (const auto set = set_log_level(command, *arguments); !set) return report_error(set.error(), kExitWrongCall);
  return command.run(*arguments);
}

}  // namespace

std::string_view version() { return GPUWITNESS_VERSION; }

int exit_status(Health health) {
  switch (health) {
    case Health::kHealthy:
      return 0;
    case Health::kDegraded:
      return 1;
    case Health::kUnhealthy:
      return 2;
    case Health::kUnknown:
      break;
  }
  return kExitCannotTell;
}

int report_error(const Error& error, int status) {
  os::log("{}", error.message);
  return status;
}

int dispatch(const std::vector<Command>& commands, std::vector<std::string> words) {
  if (words.empty()) {
    os::write_all(STDERR_FILENO, overview(commands));
    return kExitWrongCall;
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  const std::string first = compat::from_gpud_command(words[0]);
  words.erase(words.begin());
  if (first == "--help" || first == "-h" || first == "help") {
    print(overview(commands));
    return 0;
  }
  if (first == "--version" || first == "version") {
    print(fmt::format("gpuwitness {} ({})\n", version(), built_from_commit()));
    return 0;
  }
  const auto command = find_command(commands, first);
  if (!command) return report_error(command.error(), kExitWrongCall);
  auto own_words = compat::from_gpud_flags(first, words);
  if (!own_words) return report_error(own_words.error(), kExitWrongCall);
  return parse_and_run(**command, std::move(*own_words));
}

}  // namespace gpuwitness::cli
