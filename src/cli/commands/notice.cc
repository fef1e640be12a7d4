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
constexpr size_t kMaxNoticeTextBytes = 500;

Result<Notices> notices_from_file(const Arguments& arguments) {
  const auto vendor = arguments.choice<cloud::Vendor>(opt::kFrom);
  if (!vendor) return propagate(vendor);
  const bool has_notice_flags =
      arguments.is_set(opt::kId) || arguments.is_set(opt::kText) || arguments.is_on(opt::kClose);
  if (arguments.operands().empty() || has_notice_flags)
    return fail("notice --from takes a FILE, or - for standard input, and no --id, --text or --close");
  const std::string& path = arguments.operands()[0];
  const auto payload = archive::read_text_file(path == "-" ? "/dev/stdin" : path, kMaxPayloadBytes);
  if (!payload) return propagate(payload);
  return cloud::read_notices(*vendor, *payload, arguments.text(opt::kInstance));
}

Result<Notices> notice_from_flags(const Arguments& arguments) {
  const bool either_opens_or_closes = arguments.is_set(opt::kText) != arguments.is_on(opt::kClose);
  if (!arguments.is_set(opt::kId) || !either_opens_or_closes || !arguments.operands().empty())
    return fail("notice takes --id with either --text or --close, or --from VENDOR FILE");
  return Notices{
      {{.id = arguments.text(opt::kId), .text = arguments.text(opt::kText), .close = arguments.is_on(opt::kClose)}}};
}

int send_notices(const Arguments& arguments) {
  auto notices = arguments.is_set(opt::kFrom) ? notices_from_file(arguments) : notice_from_flags(arguments);
  if (!notices) return report_error(notices.error(), kExitWrongCall);
  const auto severity = arguments.choice(opt::kSeverity, {"degraded", "unhealthy"});
  if (!severity) return report_error(severity.error(), kExitWrongCall);
  for (Notice& notice : notices->all) {
    notice.severity = *from_name<Health>(*severity);
    notice.text = notice.close ? "" : sanitize(notice.text, kMaxNoticeTextBytes);
  }
  const auto reply = send_command(arguments, agent::kNoticesRoute, to_json_text(*notices));
  if (!reply) return reply.error();
  if (arguments.is_on(opt::kJson)) {
    print_json(*reply);
    return 0;
  }
  for (const Incident& incident : reply->incidents)
    print(fmt::format("{} {}: {}\n", incident.closed ? "Closed" : "Open", incident.subject, incident.summary));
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
          .run = send_notices,
          .footer = "A notice alerts until it is closed, and takes no GPU out of service."};
}

}  // namespace gpuwitness::cli
