#include "outputs/compat/metrics.h"

#include <map>
#include <set>

#include "outputs/compat/gpud/series.h"
#include "outputs/compat/gpud/states.h"
#include "platform/net/exposition.h"

namespace gpuwitness::compat {
namespace {

constexpr std::string_view kAsGpud = "As gpud names it.";
constexpr std::string_view kSidecarComponents[] = {kXidComponent, kSxidComponent, kEccComponent,
                                                   "accelerator-nvidia-hw-slowdown",
                                                   "accelerator-nvidia-fabric-manager"};

void write_counts(net::Exposition& out, const Report& report) {
  std::map<std::pair<std::string, int>, double> counts;
  for (const auto& [key, count] : report.event_counts) {
    if (key.kind != Kind::kXid || !key.code) continue;
    const auto gpu = std::ranges::find(report.gpus, key.pci, &GpuReport::pci);
    counts[{gpu == report.gpus.end() ? "" : gpu->uuid, *key.code}] += static_cast<double>(count);
  }
  out.family("accelerator_nvidia_xid_errors_total", "counter", kAsGpud);
  for (const auto& [key, count] : counts)
    out.sample({{"gpud_component", kXidComponent}, {"uuid", key.first}, {"xid", std::to_string(key.second)}}, count);

  if (!report.host) return;
  out.family("accelerator_nvidia_infiniband_link_downed", "gauge", kAsGpud);
  for (const Port& port : report.host->ports) {
    if (!port.times_downed) continue;
    out.sample({{"device_port", fmt::format("{}_{}", port.device, port.number)},
                {"gpud_component", "accelerator-nvidia-infiniband"}},
               *port.times_downed);
  }
}

void write_sidecar(net::Exposition& out, const Report& report) {
  out.family("gpud_component_unhealthy", "gauge", "1 while a GPU component is unhealthy; otherwise absent.");
  for (const std::string_view component : kSidecarComponents) {
    std::set<std::string> written;
    for (const GpudState& state : states_of(*find_component(component), report)) {
      const std::string xid = state.xid ? std::to_string(*state.xid) : "";
      const std::string labels = state.uuid + "/" + xid + state.action;
      if (state.health != "Unhealthy" || written.contains(labels)) continue;
      written.insert(labels);
      out.sample({{"node", report.node},
                  {"component", component},
                  {"name", state.name},
                  {"uuid", state.uuid},
                  {"xid", xid},
                  {"repair", state.action},
                  {state.drill ? "drill" : "", "true"}},
                 1);
    }
  }
  out.family("gpud_state_scrape_ok", "gauge", "1 while the agent answers.");
  out.sample({}, 1);
}

}  // namespace

std::string gpud_metrics(const Report& report) {
  net::Exposition out("");
  const outputs::Sample now = outputs::sample_of(report);
  for (const GpudSeries& series : gpud_series()) {
    out.family(series.name, "gauge", kAsGpud);
    for (const outputs::Numbers& gpu : now.gpus) {
      const auto value = gpu.uuid.empty() ? std::nullopt : series.value(gpu);
      if (value) out.sample({{"gpud_component", series.component}, {"uuid", gpu.uuid}}, *value);
    }
  }
  write_counts(out, report);
  write_sidecar(out, report);
  return out.take();
}

}  // namespace gpuwitness::compat
