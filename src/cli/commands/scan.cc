#include "apps/tools/scan.h"

#include <algorithm>

#include "cli/command.h"
#include "cli/scan_text.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxSkippedNamed = 5;

Result<tools::ScanResult> scan_operands(const Arguments& arguments) {
  if (arguments.operands().empty()) return node_setup(arguments).map(tools::scan_machine);
  const auto settings = health_settings(arguments);
  if (!settings) return propagate(settings);
  ProgressBar bar;
  return tools::scan_saved_logs(arguments.operands(), settings->policy,
                                [&](uint64_t done, uint64_t total) { bar.show(done, total); });
}

void log_unread_input(const tools::ScanResult& result) {
  const size_t named = std::min(result.skipped.size(), kMaxSkippedNamed);
  for (size_t i = 0; i < named; ++i) os::log("skipped {}", result.skipped[i]);
  if (result.skipped.size() > named) os::log("skipped {} more; --json lists them", result.skipped.size() - named);
  for (const std::string& problem : result.problems) os::log("{}", problem);
}

int scan(const Arguments& arguments) {
  const auto result = scan_operands(arguments);
  if (!result) return report_error(result.error(), kExitWrongCall);
  log_unread_input(*result);
  if (arguments.is_on(opt::kJson)) {
    print_json(*result);
  } else {
    print(describe(*result));
  }
  return exit_status(result->verdict);
}

}  // namespace

Command scan_command() {
  return {.name = "scan",
          .summary = "Judge saved kernel logs; with no path, this machine, once",
          .options = observing_options({&opt::kJson, &opt::kPolicy, &opt::kProfile}),
          .operands = "[PATH|-]...",
          .max_operands = SIZE_MAX,
          .run = scan,
          .footer =
              "A PATH is a file or folder, plain or packed (gzip, xz, zstd, bzip2, tar); - is standard input.\n"
              "Exit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
