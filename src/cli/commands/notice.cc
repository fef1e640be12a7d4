#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "platform/archive/unpack.h"
#include "sources/cloud/vendors.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxPayloadBytes = 8 << 20;

Result<Notices> from_vendor(const Arguments& arguments) {
  const auto vendor = arguments.choice(opt::kFrom, all_names<cloud::Vendor>());
  if (!vendor) return propagate(vendor);
  if (arguments.operands().empty() || arguments.is_set(opt::kId) || arguments.is_set(opt::kText) ||
      arguments.is_on(opt::kClose))
    return fail("notice --from takes a FILE, or - for standard input, and no --id, --text or --close");
  const std::string& path = arguments.operands()[0];
  const auto payload = archive::read_text_file(path == "-" ? "/dev/stdin" : path, kMaxPayloadBytes);
  if (!payload) return propagate(payload);
  return cloud::read_notices(*from_name<cloud::Vendor>(*vendor), *payload, arguments.text(opt::kInstance));
}

Result<Notices> by_hand(const Arguments& arguments) {
  if (!arguments.is_set(opt::kId) || arguments.is_set(opt::kText) == arguments.is_on(opt::kClose) ||
      !arguments.operands().empty())
    return fail("notice takes --id with either --text or --close, or --from VENDOR FILE");
  return Notices{
      {{.id = arguments.text(opt::kId), .text = arguments.text(opt::kText), .close = arguments.is_on(opt::kClose)}}};
}

int take(const Arguments& arguments) {
  auto notices = arguments.is_set(opt::kFrom) ? from_vendor(arguments) : by_hand(arguments);
  if (!notices) return report_error(notices.error(), kExitWrongCall);
  const auto severity = arguments.choice(opt::kSeverity, {"degraded", "unhealthy"});
  if (!severity) return report_error(severity.error(), kExitWrongCall);
  for (Notice& one : notices->all) {
    one.severity = *from_name<Health>(*severity);
    one.text = one.close ? "" : sanitize(one.text, 500);
  }
  const auto reply = send_command(arguments, agent::kNoticesRoute, to_json_text(*notices));
  if (!reply) return reply.error();
  if (arguments.is_on(opt::kJson)) {
    print_json(*reply);
    return 0;
  }
  for (const Incident& one : reply->incidents)
    print(fmt::format("{} {}: {}\n", one.closed ? "Closed" : "Open", one.subject, one.summary));
  if (reply->incidents.empty()) print("No notice for this node.\n");
  return 0;
}

}  // namespace

Command notice_command() {
  return {.name = "notice",
          .summary = "Open or close a warning from outside, such as a cloud vendor's",
          .options = {&opt::kId, &opt::kText, &opt::kClose, &opt::kSeverity, &opt::kFrom, &opt::kInstance, &opt::kJson,
                      &opt::kStateDir, &opt::kConfig},
          .operands = "[FILE]",
          .max_operands = 1,
          .run = take,
          .footer = "A notice alerts until it is withdrawn, and takes no GPU out of service."};
}

}  // namespace gpuwitness::cli
