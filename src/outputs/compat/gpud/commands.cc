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
constexpr std::string_view kSettable[] = {"-error-xid",  "-error-sxid", "-hw-slowdown", "-gpu-counts", "-remapped-rows",
                                          "-infiniband", "disk",        "memory",       "nfs",         "os"};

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

// Here, unlike elsewhere, the code is a number.
net::HttpResponse coded(int status, const std::string& message, const Json& more = Json::object()) {
  Json body = {{"code", status}, {"message", message}};
  body.update(more);
  return {status, kGpudJson, dump_json(body)};
}

}  // namespace

tl::expected<std::pair<SetHealthy, net::HttpResponse>, net::HttpResponse> read_gpud_set_healthy(
    const net::HttpRequest& request, const Report& report) {
  const std::string list = net::query_value(request.query, "components");
  const auto selected = named_components(list);
  if (!selected) {
    const std::string& body = selected.error().body;
    return tl::unexpected(coded(404, std::string(after(parse_json(body)->value("message", ""), ": "))));
  }
  std::vector<std::string> names;
  Json outcome = Json::object();
  for (const Component* one : *selected) {
    if (std::ranges::any_of(
            kSettable, [&](auto end) { return one->name == end || (end[0] == '-' && one->name.ends_with(end)); })) {
      outcome["successful"].push_back(names.emplace_back(one->name));
    } else if (!list.empty()) {
      outcome["failed"][std::string(one->name)] = "component does not support setting healthy state";
    }
  }
  if (names.empty()) return tl::unexpected(coded(400, "failed to set any component to healthy", outcome));
  net::HttpResponse done = coded(200, "set healthy states completed", outcome);
  if (contains(request.header("accept-encoding"), "gzip")) done = gpud_answer(request, *parse_json(done.body));
  SetHealthy command = resolve_components(
      {{.note = "through gpud's set-healthy route", .by = "a holder of the token"}, join(names, ",")}, report);
  for (const Incident& incident : report.incidents) {
    const bool is_observed = incident.lines.empty() && incident.kind != Kind::kInherited;
    if (list.empty() && is_observed) std::erase(*command.incident_ids, incident.id);
  }
  return std::pair(std::move(command), std::move(done));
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
