// hold and release.
#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

OrExit<ReleaseGpus> gpus_from(const Arguments& arguments) {
  if (arguments.is_set(opt::kGpu) == arguments.is_on(opt::kAll))
    return tl::unexpected(report_error({"give either --gpu or --all"}, kExitWrongCall));
  return ReleaseGpus{arguments.text(opt::kGpu), arguments.is_on(opt::kAll), arguments.text(opt::kNote),
                     operator_name(arguments)};
}

int hold(const Arguments& arguments) {
  const auto gpus = gpus_from(arguments);
  if (!gpus) return gpus.error();
  if (trim(gpus->note).empty())
    return report_error({"hold needs a --note, so that the next person knows why"}, kExitWrongCall);
  const auto reply =
      send_command(arguments, agent::kHoldRoute, to_json_text(HoldGpus{*gpus, arguments.duration(opt::kFor)}));
  if (!reply) return reply.error();
  std::string text;
  for (const Hold& one : reply->holds) {
    text += fmt::format("{} gets no new work until {}.\n", gpu_name(one.index, one.pci),
                        one.until
                            ? plain_time(*one.until)
                            : "gpuwitness release --gpu " + (one.index ? std::to_string(*one.index) : one.pci.text()));
  }
  return print_reply(arguments, *reply, text);
}

int release(const Arguments& arguments) {
  const auto gpus = gpus_from(arguments);
  if (!gpus) return gpus.error();
  const auto reply = send_command(arguments, agent::kReleaseRoute, to_json_text(*gpus));
  if (!reply) return reply.error();
  std::string text;
  for (const Hold& one : reply->holds)
    text += fmt::format("Released {}, which was held by {}\n", gpu_name(one.index, one.pci), one.who_and_why());
  return print_reply(arguments, *reply, text);
}

}  // namespace

Command hold_command() {
  return {.name = "hold",
          .summary = "Take a GPU out of service by hand, until you release it",
          .options = {&opt::kGpu, &opt::kAll, &opt::kNote, &opt::kFor, &opt::kBy, &opt::kJson, &opt::kStateDir,
                      &opt::kConfig},
          .run = hold,
          .footer =
              "It needs --note, and --gpu or else --all for every GPU.\n"
              "Running work goes on. A hold outlasts restarts and reboots, pages nobody, and causes no reboot."};
}

Command release_command() {
  return {.name = "release",
          .summary = "End a hold, or a GPU's wait for a load test",
          .options = {&opt::kGpu, &opt::kAll, &opt::kNote, &opt::kBy, &opt::kJson, &opt::kStateDir, &opt::kConfig},
          .run = release,
          .footer =
              "After hold --all, release --all ends only that hold, and leaves those of single GPUs.\n"
              "Exit status 1: nothing was held."};
}

}  // namespace gpuwitness::cli
