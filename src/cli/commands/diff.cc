#include "apps/tools/diff.h"

#include <filesystem>

#include "apps/tools/profile_diff.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

// A pipe can be read only once, so it is left for the reader of recordings.
Result<Document> profile_in(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return fail("it is no plain file");
  auto document = load_document(path);
  if (!document) return document;
  const auto profile = tools::read_profile(*document);
  if (!profile) return propagate(profile);
  return document;
}

std::string describe_profiles(const tools::ProfileDifference& difference) {
  if (difference.comparable) return "These runs are comparable: nothing that the profiles record differs.\n";
  std::vector<std::string> parts;
  parts.reserve(difference.differences.size() + difference.unknown.size());
  for (const auto& [name, from, to] : difference.differences)
    parts.push_back(fmt::format("{} was {}, then {}", name, from, to));
  for (const std::string& name : difference.unknown) parts.push_back("they do not both record " + name);
  return fmt::format("These runs {} comparable: {}.\n", difference.differences.empty() ? "may not be" : "are not",
                     join(parts, "; "));
}

int diff_profiles(const Arguments& arguments, const Result<Document>& from, const Result<Document>& to) {
  if (!from || !to) {
    return report_error(
        {fmt::format("a profile can be compared only with another, and {} is none ({}); gpuwitness profile writes one",
                     sanitize(arguments.operands()[from ? 1 : 0]), (from ? to : from).error().message)},
        kExitCannotTell);
  }
  const tools::ProfileDifference difference = tools::compare_profiles(*from, *to);
  if (arguments.is_on(opt::kJson)) {
    print_json(difference);
  } else {
    print(describe_profiles(difference));
  }
  return 0;
}

int diff(const Arguments& arguments) {
  const auto& paths = arguments.operands();
  if (paths.empty()) return report_error({"diff needs two snapshots, two profiles, or one recording"}, kExitWrongCall);
  if (paths.size() == 2) {
    const auto from = profile_in(paths[0]);
    const auto to = profile_in(paths[1]);
    if (from || to) return diff_profiles(arguments, from, to);
  }
  const auto difference =
      paths.size() == 1 ? tools::diff_recording(paths[0]) : tools::diff_snapshots(paths[0], paths[1]);
  if (!difference) return report_error(difference.error(), kExitCannotTell);
  if (arguments.is_on(opt::kJson)) {
    print_json(*difference);
  } else {
    print(replay_banner(difference->replay));
    print(difference->changes.empty() ? "No change.\n" : change_table(difference->changes));
  }
  return 0;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "Show what changed between two snapshots or profiles, or through one recording",
          .options = {&opt::kJson},
          .operands = "A [B]",
          .max_operands = 2,
          .run = diff,
          .footer = "Readings that follow the load are not compared, and clocks only when they moved by 100 MHz."};
}

}  // namespace gpuwitness::cli
