// A kernel module, library or service that this node needs: because the operator requires it, or because the node has
// had it before.
#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

struct PartCheck {
  Check check;
  Kind kind;
  catalog::Reason if_seen_before;
  catalog::Reason if_required;
};
constexpr PartCheck kPartChecks[] = {
    {Check::kSockets, Kind::kRuntime, "socket_silent", "required_socket_silent"},
    {Check::kLibraries, Kind::kSoftware, "library_missing", "required_library_missing"},
    {Check::kModules, Kind::kSoftware, "module_missing", "required_module_missing"},
    {Check::kPeermem, Kind::kSoftware, "peermem_missing", "required_peermem_missing"},
};

bool comes_with_driver(const Part& part) {
  return part.name.starts_with("nvidia") || part.name.starts_with("libnvidia") || part.name.starts_with("libcuda.");
}

Verdict judge_part(const HostView& view, const PartCheck& row, const Part& part) {
  if (part.present.value_or(false)) return Verdict::clear();
  if (comes_with_driver(part) && !view.driver_is_up()) return Verdict::unsettled();
  if (!part.present.has_value()) return Verdict::no_evidence();
  return Verdict::fault({
      .reason = part.required ? row.if_required : row.if_seen_before,
      .arguments = {{"name", part.name}},
      .evidence = part.required ? "it is required here" : "this node has had it before",
      .pending_for = view.settings.grace_period,
  });
}

}  // namespace

Rulings judge_parts(HostView& view) {
  const PartCheck& row = *std::ranges::find(kPartChecks, view.check, &PartCheck::check);
  std::vector<Ruling> rulings;
  for (const Part& part : view.host.parts) {
    if (part.check != view.check) continue;
    const std::string subject = fmt::format("{} {}", name(part.check), part.name);
    // A required part is not remembered, so that it stops being expected when the operator stops requiring it.
    if (!part.required && part.present.value_or(false)) view.expect(std::nullopt, subject);
    if (part.required || view.expects(std::nullopt, subject))
      rulings.push_back({{row.kind, std::nullopt, subject}, judge_part(view, row, part)});
  }
  return rulings;
}

Rulings judge_peermem(HostView& view) { return view.driver_is_up() ? judge_parts(view) : std::nullopt; }

}  // namespace gpuwitness::health
