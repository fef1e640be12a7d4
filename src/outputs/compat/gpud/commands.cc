// The two routes of gpud that change something.
#include "base/json_text.h"
#include "base/text.h"
#include "outputs/compat/gpud/routes.h"
#include "outputs/compat/gpud/set_healthy.h"
#include "outputs/compat/gpud/wire.h"
#include "platform/net/url.h"

namespace gpuwitness::compat {
namespace {

constexpr size_t kMaxMessageLength = 976;
// The components for which gpud's route works.
constexpr std::string_view kSettableComponents[] = {kXidComponent,
                                                    kSxidComponent,
                                                    "accelerator-nvidia-hw-slowdown",
                                                    "accelerator-nvidia-gpu-counts",
                                                    "accelerator-nvidia-remapped-rows",
                                                    "accelerator-nvidia-infiniband",
                                                    "disk",
                                                    "memory",
                                                    "nfs",
                                                    "os"};

struct FaultXid {
  int id = 0;
};
struct Fault {
  struct Message {
    std::string text;
  };
  std::optional<FaultXid> xid;
  std::optional<Message> message;
};
template <class F>
void fields(FaultXid& v, F& f) {
  f("id", v.id);
}
template <class F>
void fields(Fault::Message& v, F& f) {
  f("message", v.text);
}
template <class F>
void fields(Fault& v, F& f) {
  f("xid", v.xid);
  f("kernel_message", v.message);
}

// Unlike in gpud's other answers, the code is a number.
Json set_healthy_body(int status, const std::string& message, const Json& outcome = Json::object()) {
  Json body = {{"code", status}, {"message", message}};
  body.update(outcome);
  return body;
}

net::HttpResponse plain_json(int status, const Json& body) { return {status, kGpudJson, dump_json(body)}; }

bool was_found_by_observation(const Incident& incident) {
  return incident.lines.empty() && info_of(incident.kind).origin != Origin::kNodeCondition;
}

}  // namespace

tl::expected<std::pair<SetHealthy, net::HttpResponse>, net::HttpResponse> read_gpud_set_healthy(
    const net::HttpRequest& request, const Report& report) {
  const std::string list = net::query_value(request.query, "components");
  const auto selected = named_components(list);
  if (!selected) return tl::unexpected(plain_json(404, set_healthy_body(404, selected.error().message)));
  std::vector<std::string> names;
  Json outcome = Json::object();
  for (const Component* component : *selected) {
    const std::string component_name(component->name);
    if (std::ranges::count(kSettableComponents, component->name) > 0) {
      names.push_back(component_name);
      outcome["successful"].push_back(component_name);
    } else if (!list.empty()) {
      outcome["failed"][component_name] = "component does not support setting healthy state";
    }
  }
  if (names.empty())
    return tl::unexpected(plain_json(400, set_healthy_body(400, "failed to set any component to healthy", outcome)));

  SetHealthy command = resolve_components(
      {{.note = "through gpud's set-healthy route", .by = "a holder of the token"}, join(names, ",")}, report);
  // A request that names no component must not accept a fault that can still be observed, such as a missing GPU.
  for (const Incident& incident : report.incidents) {
    if (list.empty() && was_found_by_observation(incident)) std::erase(*command.incident_ids, incident.id);
  }
  const Json body = set_healthy_body(200, "set healthy states completed", outcome);
  const bool wants_gzip = contains(request.header("accept-encoding"), "gzip");
  return std::pair(std::move(command), wants_gzip ? gpud_answer(request, body) : plain_json(200, body));
}

tl::expected<std::string, net::HttpResponse> read_gpud_fault(const net::HttpRequest& request, const Report& report) {
  const auto refuse = [](const std::string& message) { return tl::unexpected(gpud_refusal(400, message)); };
  const auto fault = from_json_text<Fault>(request.body);
  if (!fault) return refuse("failed to decode request body: " + fault.error().message);
  if (fault->xid) {
    if (fault->xid->id <= 0) return refuse("invalid request: xid needs an id");
    if (report.gpus.empty()) return refuse("invalid request: the agent knows no GPU on this node");
    return fmt::format("NVRM: Xid (PCI:{}): {}, injected as a drill", before(report.gpus[0].pci.text(), "."),
                       fault->xid->id);
  }
  if (!fault->message) return refuse("invalid request: no fault injection entry found");
  if (fault->message->text.size() > kMaxMessageLength)
    return refuse("invalid request: the message is longer than 976 bytes");
  return fault->message->text;
}

net::HttpResponse fault_injected() { return {200, kGpudJson, R"({"message":"fault injected"})"}; }

}  // namespace gpuwitness::compat
