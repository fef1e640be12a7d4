// The only file that may include CLI11: it is slow to compile.
#include <CLI/CLI.hpp>
#include <span>

#include "base/built_in.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/gpud_flags.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "gpuwitness tells which GPU of a node is broken now, and what to do.\n\n"
      "Usage: gpuwitness COMMAND [FLAGS]\n\n";
  for (const Command& command : commands) text += fmt::format("  {:<13}{}\n", command.name, command.summary);
  return text + "\nSee gpuwitness COMMAND --help.\n";
}

Result<> check_operands(const Command& command, const std::vector<std::string>& operands, size_t before_dashes) {
  for (const std::string& word : std::span(operands).first(before_dashes)) {
    if (word.size() < 2 || !word.starts_with('-')) continue;
    std::vector<std::string> flags;
    flags.reserve(command.options.size());
    for (const std::string_view option : command.options) flags.emplace_back(option);
    const std::string_view flag = before(word, "=");
    return fail("{} has no flag {}; did you mean --{}?", command.name, sanitize(flag),
                nearest(flag.substr(flag.starts_with("--") ? 2 : 1), flags));
  }
  if (operands.size() <= command.most_operands) return {};
  // A stray URL may be a secret.
  return fail("{} does not expect '{}'; see gpuwitness {} --help", command.name,
              sanitize(before(operands[command.most_operands], "//")), command.name);
}

int run(const Command& command, std::vector<std::string> words) {
  CLI::App app(std::string(command.summary),
               fmt::format("gpuwitness {}{}{}", command.name, command.operands.empty() ? "" : " ", command.operands));
  app.allow_extras();
  app.footer(std::string(command.footer));
  for (const std::string_view option : command.options) {
    const Option& row = *find_option(option);
    const std::string flag = fmt::format("--{}", option);
    std::string help(row.help);
    if (row.type == ValueType::kSwitch) {
      app.add_flag(flag, std::as_const(help));
      continue;
    }
    if (!row.fallback.empty()) help += fmt::format(" [{}]", row.fallback);
    CLI::Option* added = app.add_option(flag)->description(help)->type_name(std::string(row.placeholder));
    // A wrapper script may set a default that its caller overrides. Two selectors, though, are a mistake.
    if (row.scope == Option::Scope::kSetting) added->take_last();
    if (row.type == ValueType::kSecretList || row.type == ValueType::kList) added->take_all();
  }

  const auto dashes = std::ranges::find(words, "--");
  const std::vector<std::string> literal(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return 0;
  } catch (const CLI::Error& error) {
    return report_error({fmt::format("{}; see gpuwitness {} --help", sanitize(error.what()), command.name)},
                        kExitWrongCall);
  }

  Arguments::Flags flags;
  for (const std::string_view option : command.options) {
    const auto& given = app.get_option(fmt::format("--{}", option))->results();
    if (given.empty()) continue;
    if (given.size() > 1 && given.front() != given.back() && find_option(option)->scope != Option::Scope::kSetting) {
      return report_error({fmt::format("--{} is given twice; call {} once for each", option, command.name)},
                          kExitWrongCall);
    }
    if (given.back().starts_with("--") && option != "note" && option != "text") {
      return report_error({fmt::format("--{} needs a value before {}", option, sanitize(before(given.back(), "=")))},
                          kExitWrongCall);
    }
    flags.emplace(option, find_option(option)->type >= ValueType::kList ? join(given, "\n") : given.back());
  }
  std::vector<std::string> operands = app.remaining();
  const size_t before_dashes = operands.size();
  operands.insert(operands.end(), literal.begin(), literal.end());
  const auto arguments = check_operands(command, operands, before_dashes).and_then([&] {
    return Arguments::gather(flags, operands, command.options);
  });
  return arguments ? command.run(*arguments) : report_error(arguments.error(), kExitWrongCall);
}

}  // namespace

std::string_view version() { return GPUWITNESS_VERSION; }

int exit_status(Health health) {
  constexpr int kStatus[] = {0, kExitCannotTell, 1, 2};
  return kStatus[static_cast<size_t>(health)];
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
  const std::string first = from_gpud_command(words[0]);
  words.erase(words.begin());
  if (first == "--help" || first == "-h" || first == "help" || first == "--version" || first == "version") {
    print(contains(first, "version") ? fmt::format("gpuwitness {} ({})\n", version(), built_from_commit())
                                     : overview(commands));
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == first) {
      auto ours = from_gpud_flags(command.name, words);
      return ours ? run(command, std::move(*ours)) : report_error(ours.error(), kExitWrongCall);
    }
    names.emplace_back(command.name);
  }
  if (first.starts_with('-'))
    return report_error({"the command comes before its flags; see gpuwitness --help"}, kExitWrongCall);
  return report_error({fmt::format("there is no command '{}'; did you mean '{}'?", sanitize(first),
                                   nearest(counterpart_of(first), names))},
                      kExitWrongCall);
}

}  // namespace gpuwitness::cli
