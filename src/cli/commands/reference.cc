// The man page, the shells' completions and the manual's tables, from the tables that the program itself runs on.
#include <algorithm>

#include "base/text.h"
#include "catalog/catalog.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "outputs/http/metrics.h"

namespace gpuwitness::cli {
namespace {

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    if (contains(special, {&c, 1})) out += '\\';
    out += c;
  }
  return out;
}

std::string heading(std::string_view title, std::string_view topic) {
  return fmt::format("# {}\n\nWritten by `gpuwitness reference {}`.", title, topic);
}

bool takes_value(const Option& option) { return option.type != ValueType::kSwitch; }

std::vector<std::string> commands_with(const Option& option) {
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (std::ranges::count(command.options, &option) > 0) names.emplace_back(command.name);
  }
  return names;
}

std::string flags() {
  std::string text = heading("Flags", "flags") +
                     " Those marked * are flags only; the others are also\n[keys and variables](../configuration.md)."
                     "\n\n| Flag | Meaning | Default | Commands |\n|---|---|---|---|\n";
  for (const Option* option : all_options()) {
    const Option& one = *option;
    text += fmt::format("| `--{}{}{}`{} | {} | {} | {} |\n", one.name, takes_value(one) ? " " : "",
                        escaped(one.placeholder, "|"), one.scope == Option::Scope::kFlagOnly ? " *" : "",
                        escaped(one.help, "|$"), takes_value(one) ? one.fallback : "", join(commands_with(one), ", "));
  }
  return text;
}

std::string metrics() {
  std::string text = heading("Metrics", "metrics") +
                     " These are the agent's own series; [their labels](../api.md#metrics) are described beside the "
                     "routes.\n\n| Series | Type | Meaning |\n|---|---|---|\n";
  for (const auto& [series, type, help] : http::metric_families())
    text += fmt::format("| `{}` | {} | {} |\n", series, type, help);
  return text;
}

std::string xids() {
  constexpr int kHighestCode = 99999;
  std::string text = heading("Xids and SXids", "xids") +
                     " Class, action and meaning are model-labelled, from NVIDIA's sources and\npublic reports. A "
                     "line's own words can raise them, and [a policy](../configuration.md#policy) changes them. Any "
                     "other\ncode is a warning.\n\n| Code | Class | Action | Meaning |\n|---|---|---|---|\n";
  for (const Kind kind : {Kind::kXid, Kind::kSxid}) {
    for (int code = 0; code <= kHighestCode; ++code) {
      if (const auto* one = catalog::find(kind, code))
        text += fmt::format("| {} | {} | {} | {} |\n", title(kind, code), name(one->event_class), name(one->action),
                            escaped(one->meaning, "|"));
    }
  }
  return text;
}

std::string man() {
  const auto roff = [](std::string_view text) { return "\\&" + escaped(text, "-"); };
  std::string text = fmt::format(R"(.TH GPUWITNESS 1 "" "gpuwitness {}"
.SH NAME
gpuwitness \- tell which NVIDIA GPU of a node is broken now, and what to do
.SH SYNOPSIS
.B gpuwitness
.IR COMMAND " [" FLAGS ]
.SH DESCRIPTION
It reads the kernel log, observes the hardware without ever setting it, and reports a failed GPU until there is
evidence of repair.
.SH COMMANDS
)",
                                 version());
  for (const Command& one : all_commands())
    text += fmt::format(".TP\n\\fB{}\\fR {}\n{}.\n", roff(one.name), roff(one.operands), roff(one.summary));
  text +=
      ".SH OPTIONS\nA setting is also a key in the \\fB\\-\\-config\\fR file, and a variable such as "
      "GPUWITNESS_STATE_DIR.\n";
  for (const Option* option : all_options()) {
    const Option& one = *option;
    const std::string usual = takes_value(one) && !one.fallback.empty() ? fmt::format(" [{}]", one.fallback) : "";
    text += fmt::format(".TP\n\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}.\nFor {}.\n", roff(one.name), roff(one.placeholder),
                        roff(std::string(one.help) + usual), roff(join(commands_with(one), ", ")));
  }
  return text + R"(.SH EXIT STATUS
For scan, status and doctor: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell.
For the others: 0 done, 1 failed, 3 no agent or no answer. A wrong call gives 64.
.SH FILES
.TP
.I /etc/gpuwitness/config.yaml
The service's configuration.
.TP
.I /var/lib/gpuwitness
The ledger and the control socket.
.TP
.I /usr/share/doc/gpuwitness
The manual.
)";
}

std::string bash() {
  std::string names;
  std::string cases;
  for (const Command& one : all_commands()) {
    names += fmt::format(" {}", one.name);
    cases += fmt::format("    {}) words='--help --{}' ;;\n", one.name, join(option_names(one), " --"));
  }
  return fmt::format(R"(_gpuwitness() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ $word == -* ]] || words=
  ((COMP_CWORD > 1)) || words='--help --version{}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _gpuwitness gpuwitness
)",
                     cases, names);
}

std::string zsh() {
  std::string names;
  std::string cases;
  for (const Command& command : all_commands()) {
    names += fmt::format("    \"{}:{}\"\n", command.name, escaped(command.summary, "\"$`"));
    cases += fmt::format("  {}) _arguments '*:file:_files'", command.name);
    for (const Option* option : command.options) {
      const Option& one = *option;
      cases += fmt::format(" \\\n    \"--{}{}[{}]{}\"", one.name, takes_value(one) ? "=" : "",
                           escaped(one.help, "\"$`[]"), takes_value(one) ? ":value:_files" : "");
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef gpuwitness
if ((CURRENT == 2)); then
  local -a names=(
{}  )
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish() {
  std::string text;
  for (const Command& one : all_commands())
    text += fmt::format("complete -c gpuwitness -n __fish_use_subcommand -f -a {} -d '{}'\n", one.name,
                        escaped(one.summary, "'"));
  for (const Option* option : all_options()) {
    const Option& one = *option;
    text += fmt::format("complete -c gpuwitness -n '__fish_seen_subcommand_from {}' -l {}{} -d '{}'\n",
                        join(commands_with(one), " "), one.name, takes_value(one) ? " -r" : "", escaped(one.help, "'"));
  }
  return text;
}

int write(const Arguments& arguments) {
  constexpr std::pair<std::string_view, std::string (*)()> kTopics[] = {
      {"flags", flags}, {"metrics", metrics}, {"xids", xids}, {"man", man},
      {"bash", bash},   {"zsh", zsh},         {"fish", fish}};
  for (const auto& [topic, make] : kTopics) {
    if (arguments.operands().empty() || arguments.operands()[0] != topic) continue;
    print(make());
    return 0;
  }
  return report_error({"reference takes flags, metrics, xids, man, bash, zsh or fish"}, kExitWrongCall);
}

}  // namespace

Command reference_command() {
  return {.name = "reference",
          .summary = "Print the table of flags, metrics or Xids, the man page, or a shell's completions",
          .operands = "flags|metrics|xids|man|bash|zsh|fish",
          .max_operands = 1,
          .run = write};
}

}  // namespace gpuwitness::cli
