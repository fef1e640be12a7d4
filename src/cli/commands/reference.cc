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

// Puts a backslash before each of the characters in `special`.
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

std::string flag_reference() {
  std::string text = heading("Flags", "flags") +
                     " Those marked * are flags only; the others are also\n[keys and variables](../configuration.md)."
                     "\n\n| Flag | Meaning | Default | Commands |\n|---|---|---|---|\n";
  for (const Option* option : all_options()) {
    text +=
        fmt::format("| `--{}{}{}`{} | {} | {} | {} |\n", option->name, takes_value(*option) ? " " : "",
                    escaped(option->placeholder, "|"), option->is_setting() ? "" : " *", escaped(option->help, "|$"),
                    takes_value(*option) ? option->default_value : "", join(commands_with(*option), ", "));
  }
  return text;
}

std::string metric_reference() {
  std::string text = heading("Metrics", "metrics") +
                     " These are the agent's own series; [their labels](../api.md#metrics) are described beside the "
                     "routes.\n\n| Series | Type | Meaning |\n|---|---|---|\n";
  for (const auto& [series, type, help] : http::metric_families())
    text += fmt::format("| `{}` | {} | {} |\n", series, type, help);
  return text;
}

// Empty for a kind that has no codes.
std::string code_rows(Kind kind) {
  constexpr int kMaxCode = 99999;
  if (!has_code(kind)) return "";
  std::string rows;
  for (int code = 0; code <= kMaxCode; ++code) {
    const catalog::Entry* entry = catalog::find(kind, code);
    if (entry == nullptr) continue;
    rows += fmt::format("| {} | {} | {} | {} |\n", title(kind, code), name(entry->event_class), name(entry->action),
                        escaped(entry->meaning, "|"));
  }
  return rows;
}

std::string xid_reference() {
  std::string text = heading("Xids and SXids", "xids") +
                     " Class, action and meaning are model-labelled, from NVIDIA's sources and\npublic reports. A "
                     "line's own words can raise them, and [a policy](../configuration.md#policy) changes them. Any "
                     "other\ncode is a warning.\n\n| Code | Class | Action | Meaning |\n|---|---|---|---|\n";
  for (const KindInfo& kind : kKinds) text += code_rows(*from_name<Kind>(kind.name));
  return text;
}

std::string man_page() {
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
  for (const Command& command : all_commands())
    text += fmt::format(".TP\n\\fB{}\\fR {}\n{}.\n", roff(command.name), roff(command.operands), roff(command.summary));
  text +=
      ".SH OPTIONS\nA setting is also a key in the \\fB\\-\\-config\\fR file, and a variable such as "
      "GPUWITNESS_STATE_DIR.\n";
  for (const Option* option : all_options()) {
    const std::string default_note =
        takes_value(*option) && !option->default_value.empty() ? fmt::format(" [{}]", option->default_value) : "";
    text +=
        fmt::format(".TP\n\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}.\nFor {}.\n", roff(option->name), roff(option->placeholder),
                    roff(std::string(option->help) + default_note), roff(join(commands_with(*option), ", ")));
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

std::string bash_completions() {
  std::string names;
  std::string cases;
  for (const Command& command : all_commands()) {
    names += fmt::format(" {}", command.name);
    cases += fmt::format("    {}) words='--help --{}' ;;\n", command.name, join(option_names(command), " --"));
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

std::string zsh_completions() {
  std::string names;
  std::string cases;
  for (const Command& command : all_commands()) {
    names += fmt::format("    \"{}:{}\"\n", command.name, escaped(command.summary, "\"$`"));
    cases += fmt::format("  {}) _arguments '*:file:_files'", command.name);
    for (const Option* option : command.options) {
      cases += fmt::format(" \\\n    \"--{}{}[{}]{}\"", option->name, takes_value(*option) ? "=" : "",
                           escaped(option->help, "\"$`[]"), takes_value(*option) ? ":value:_files" : "");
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

std::string fish_completions() {
  std::string text;
  for (const Command& command : all_commands())
    text += fmt::format("complete -c gpuwitness -n __fish_use_subcommand -f -a {} -d '{}'\n", command.name,
                        escaped(command.summary, "'"));
  for (const Option* option : all_options()) {
    text += fmt::format("complete -c gpuwitness -n '__fish_seen_subcommand_from {}' -l {}{} -d '{}'\n",
                        join(commands_with(*option), " "), option->name, takes_value(*option) ? " -r" : "",
                        escaped(option->help, "'"));
  }
  return text;
}

int reference(const Arguments& arguments) {
  constexpr std::pair<std::string_view, std::string (*)()> kTopics[] = {
      {"flags", flag_reference},  {"metrics", metric_reference}, {"xids", xid_reference},   {"man", man_page},
      {"bash", bash_completions}, {"zsh", zsh_completions},      {"fish", fish_completions}};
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
          .run = reference};
}

}  // namespace gpuwitness::cli
