#include "apps/tools/explanation.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/wording.h"

namespace gpuwitness::tools {
namespace {

constexpr int kFirstSxid = 10000;

// An event of the code or kind that `subject` names.
Result<KernelEvent> parse_subject(std::string_view subject) {
  const std::string word = lower(subject);
  std::string_view number = word;
  std::optional<Kind> named_kind;
  if (consume(number, "sxid")) {
    named_kind = Kind::kSxid;
  } else if (consume(number, "xid")) {
    named_kind = Kind::kXid;
  }
  number.remove_prefix(std::min(number.find_first_not_of(" :=_"), number.size()));
  if (const int code = parse_integer<int>(number).value_or(-1); code >= 0)
    return KernelEvent{.kind = named_kind.value_or(code >= kFirstSxid ? Kind::kSxid : Kind::kXid), .code = code};

  auto kind = from_name<Kind>(word);
  for (const std::string& own_name : all_names<Kind>()) {
    if (lower(catalog::Language().call("kind", own_name)) == word) kind = from_name<Kind>(own_name);
  }
  if (kind && !has_code(*kind)) return KernelEvent{.kind = *kind};
  return fail("'{}' is not a code; try gpuwitness explain 119, explain sxid 20034 or explain --gpu 0",
              sanitize(subject));
}

std::string_view consequence_of_kernel_line(Kind kind, EventClass event_class) {
  // These three open and close by rules of their own.
  if (kind == Kind::kInitFailed) return "the GPU is unhealthy and leaves service until it answers";
  if (kind == Kind::kDriverMismatch) return "degraded, and still in service, until nvidia-smi answers";
  if (kind == Kind::kDriverError) return "the node is degraded or unhealthy, by the message; no GPU leaves service";
  switch (event_class) {
    case EventClass::kFatal:
      return info_of(kind).addressee == Addressee::kSwitch
                 ? "the node is unhealthy, and the GPUs that it cuts off leave service"
                 : "the GPU is unhealthy and leaves service until there is evidence of repair";
    case EventClass::kWarning:
      return "degraded, and still in service, until 24 hours pass without a repeat or the node reboots";
    case EventClass::kApplication:
      return "a program's fault; the GPU stays healthy";
    case EventClass::kInfo:
      break;
  }
  return "recorded only";
}

std::string_view consequence_of(Kind kind, EventClass event_class) {
  switch (info_of(kind).origin) {
    case Origin::kNotice:
      return "told from outside, and open until its sender closes it";
    case Origin::kNodeCondition:
      return "taken over from the Kubernetes Node, and open until there is evidence of repair";
    case Origin::kObservation:
      return "found by observation, and open until an observation shows it gone";
    case Origin::kKernelLog:
      break;
  }
  return consequence_of_kernel_line(kind, event_class);
}

std::string remedy_for(const KernelEvent& event, catalog::Judgement judgement) {
  std::string remedy = catalog::word(event, judgement.action).remedy;
  const Incident incident{
      .kind = event.kind, .code = event.code, .severity = health_of(judgement.event_class), .action = judgement.action};
  const bool opens_incident = info_of(event.kind).origin == Origin::kKernelLog && incident.severity != Health::kHealthy;
  if (opens_incident && catalog::needs_operator_to_close(incident))
    remedy += " If the incident stays open after that, run gpuwitness set-healthy.";
  return remedy;
}

}  // namespace

Result<Explanation> explain(std::string_view subject, const catalog::Policy& policy) {
  const auto event = parse_subject(subject);
  if (!event) return propagate(event);
  const catalog::Entry* row = event->code ? catalog::find(event->kind, *event->code) : nullptr;
  const catalog::Judgement judgement = catalog::judge_in_full(*event, policy);
  return Explanation{.kind = event->kind,
                     .code = event->code,
                     .known = row != nullptr || !event->code,
                     .mnemonic = row != nullptr ? std::string(row->mnemonic) : "",
                     .event_class = judgement.event_class,
                     .action = judgement.action,
                     .summary = catalog::word(*event, judgement.action).summary,
                     .remedy = remedy_for(*event, judgement),
                     .note = std::string(catalog::note(event->kind, event->code)),
                     .consequence = std::string(consequence_of(event->kind, judgement.event_class)),
                     .set_by_policy = judgement != catalog::classify(*event)};
}

}  // namespace gpuwitness::tools
