#include "apps/scan/scan.h"

#include <algorithm>

#include "cli/command.h"
#include "cli/scan_text.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxSkippedNamed = 5;
constexpr size_t kMaxProblemsNamed = 20;

Result<scan::ScanResult> scan_operands(const Arguments& arguments) {
  const Time now = os::now().wall;
  const auto window = scan::parse_window(arguments.text(opt::kSince), arguments.text(opt::kUntil), now);
  if (!window) return propagate(window);
  if (arguments.operands().empty())
    return node_setup(arguments).map([&](const tools::NodeSetup& node) { return scan::scan_machine(node, *window); });
  const auto settings = health_settings(arguments);
  if (!settings) return propagate(settings);
  const auto interval = arguments.is_flag(opt::kInterval) ? arguments.duration(opt::kInterval) : std::nullopt;
  ProgressBar bar;
  return scan::scan_saved_logs(arguments.operands(), {settings->policy, *window, now, interval},
                               [&](uint64_t done, uint64_t total) { bar.show(done, total); });
}

void log_some(const std::vector<std::string>& all, size_t limit, std::string_view lead) {
  const size_t named = std::min(all.size(), limit);
  for (size_t i = 0; i < named; ++i) os::log("{}{}", lead, all[i]);
  if (all.size() > named) os::log("{}{} more; --json lists them", lead, all.size() - named);
}

int run_scan(const Arguments& arguments) {
  const auto result = scan_operands(arguments);
  if (!result) return report_error(result.error(), kExitWrongCall);
  log_some(result->skipped, kMaxSkippedNamed, "skipped ");
  log_some(result->problems, kMaxProblemsNamed, "");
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
          .summary = "Judge the saved logs of one host or many; with no path, this machine, once",
          .options = observing_options({&opt::kSince, &opt::kUntil, &opt::kJson, &opt::kPolicy, &opt::kProfile}),
          .operands = "[PATH|-]...",
          .max_operands = SIZE_MAX,
          .run = run_scan,
          .footer =
              "A PATH is a file or folder, plain or packed (gzip, xz, zstd, bzip2, tar, zip); - is standard input.\n"
              "Exit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
