#include "outputs/http/redaction.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/wording.h"
#include "outputs/compat/gpud/routes.h"
#include "platform/net/replies.h"

namespace gpuwitness::http {
namespace {

constexpr const char* kHidden = "shown only on the node, or with the agent's token";

void redact(Incident& incident) {
  incident.evidence = kHidden;
  incident.lines.clear();
  incident.process.clear();
  incident.pid.reset();
  incident.processes.clear();
  catalog::hide_private_words(incident);
}

void redact(EventRecord& event) {
  event.line = kHidden;
  event.process.clear();
  event.pid.reset();
}

void redact(Change& change) {
  if (change.reading == "boot") change.from = change.to = std::string("a boot");
}

// Only what the routes need to tell a component's state.
HostSnapshot without_details(const HostSnapshot& host) {
  return {.machine = {.architecture = host.machine.architecture,
                      .cpu_model = host.machine.cpu_model,
                      .cpu_vendor = host.machine.cpu_vendor,
                      .cpus = host.machine.cpus,
                      .memory_bytes = host.machine.memory_bytes,
                      .booted = host.machine.booted},
          .ports = host.ports,
          .parts = host.parts};
}

void redact(Report& report) {
  report.redacted = true;
  report.boot.clear();
  for (Incident& incident : report.incidents) redact(incident);
  for (GpuReport& gpu : report.gpus) {
    gpu.processes.clear();
    gpu.serial.clear();
    // The reason can quote the path of nvidia-smi.
    for (Reading& reading : gpu.readings.all) {
      if (reading.reason.find('/') != std::string::npos) reading.reason = kHidden;
    }
  }
  for (GpuDevice& device : report.devices) device.serial.clear();
  for (SourceReport& source : report.sources) {
    if (!source.problem.empty()) source.problem = kHidden;
  }
  if (report.host) report.host = std::make_shared<const HostSnapshot>(without_details(*report.host));
}

template <class T>
void redact_all(std::shared_ptr<const std::vector<T>>& shared, bool needed) {
  auto copy = std::make_shared<std::vector<T>>(needed ? *shared : std::vector<T>());
  for (T& item : *copy) redact(item);
  shared = std::move(copy);
}

}  // namespace

bool is_trusted(const net::HttpRequest& request, const std::string& token) {
  // A proxy on the node connects from loopback, for readers anywhere.
  const bool is_forwarded = std::ranges::any_of(request.headers, [](const auto& header) {
    return contains(header.first, "forwarded") || header.first == "via" || header.first == "x-real-ip";
  });
  return request.local || (request.from_loopback && !is_forwarded) ||
         (!token.empty() && net::has_token(request, token));
}

outputs::View redacted(outputs::View view, const net::HttpRequest& request) {
  auto report = std::make_shared<Report>(*view.report);
  redact(*report);
  view.report = std::move(report);
  const bool needs_history = !compat::is_trigger(request) && request.path != "/api/v1/report";
  redact_all(view.closed, needs_history);
  redact_all(view.events, needs_history);
  redact_all(view.changes, needs_history);
  for (ChannelStatus& channel : view.channels) {
    if (!channel.problem.empty()) channel.problem = kHidden;
  }
  return view;
}

}  // namespace gpuwitness::http
