#include "outputs/http/metrics.h"

#include <algorithm>

#include "outputs/compat/metrics.h"
#include "outputs/http/incident_metrics.h"
#include "outputs/http/labels.h"
#include "outputs/http/reading_metrics.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {
namespace {

double level(Health health) {
  if (health == Health::kUnhealthy) return 2;
  return health == Health::kDegraded ? 1 : 0;
}

void write_withdrawn(net::Exposition& out, const outputs::View& view) {
  const Report& report = *view.report;
  out.family("gpuwitness_gpu_withdrawn", "gauge",
             "Only while a fault keeps a GPU out of service: when its incident opened, in Unix seconds.");
  for (const GpuReport& gpu : report.gpus) {
    const auto cause = std::ranges::find(report.incidents, gpu.kept_out_by, &Incident::id);
    if (gpu.in_service || cause == report.incidents.end()) continue;
    out.sample({{"pci", gpu.pci.text()},
                {"uuid", gpu.uuid},
                {"kind", name(cause->kind)},
                {"code", label(cause->code)},
                {"model", gpu.model},
                {"driver", view.driver},
                {"own", cause->pci == gpu.pci ? "true" : "false"}},
               seconds(cause->opened.time_since_epoch()));
  }
}

void write_set_aside(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_gpu_held", "gauge", "Only while an operator holds a GPU: since when, in Unix seconds.");
  for (const GpuReport& gpu : report.gpus) {
    if (!gpu.hold) continue;
    out.sample({{"pci", gpu.pci.text()},
                {"gpu", label(gpu.index)},
                {"uuid", gpu.uuid},
                {"hold", gpu.hold->id},
                {"by", gpu.hold->by},
                {"note", gpu.hold->note},
                {"until", gpu.hold->until ? format_time(*gpu.hold->until) : ""}},
               seconds(gpu.hold->at.time_since_epoch()));
  }
  out.family("gpuwitness_gpu_untested", "gauge",
             "Only until a repaired GPU has been seen under load: 1, or 2 if that keeps it out of service.");
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.untested_since) out.sample({{"pci", gpu.pci.text()}}, gpu.awaits_test ? 2 : 1);
  }
}

void write_health(net::Exposition& out, const outputs::View& view) {
  const Report& report = *view.report;
  out.family("gpuwitness_gpu_health", "gauge", "0 healthy, 1 degraded, 2 unhealthy; absent while unknown.");
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.health != Health::kUnknown) out.sample({{"pci", gpu.pci.text()}}, level(gpu.health));
  }
  for (const Pci& pci : report.retired) out.sample({{"pci", pci.text()}}, 0);

  out.family("gpuwitness_node_health", "gauge", "As gpuwitness_gpu_health, for the incidents that are no GPU's.");
  if (report.node_health != Health::kUnknown) out.sample({}, level(report.node_health));

  out.family("gpuwitness_gpu_in_service", "gauge", "1 while the GPU may be given new work.");
  for (const GpuReport& gpu : report.gpus) out.sample({{"pci", gpu.pci.text()}}, gpu.in_service ? 1 : 0);

  // The fleet's view reads this in place of the series of each GPU.
  out.family("gpuwitness_healthy_node_gpus", "gauge",
             "Only while the node and each GPU are healthy, in service and observed: the number of GPUs.");
  const bool is_each_well = std::ranges::all_of(
      report.gpus, [](const GpuReport& gpu) { return gpu.health == Health::kHealthy && gpu.in_service; });
  if (is_each_well && report.node_health == Health::kHealthy && !report.paused_until && !report.replay)
    out.sample({}, static_cast<double>(report.gpus.size()));

  out.family("gpuwitness_gpu_info", "gauge", "The GPU at each address.");
  for (const GpuReport& gpu : report.gpus) {
    out.sample({{"pci", gpu.pci.text()},
                {"gpu", label(gpu.index)},
                {"uuid", gpu.uuid},
                {"model", gpu.model},
                {"driver", view.driver}},
               1);
  }
}

void write_workloads(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_gpu_workload", "gauge", "1 for each container that holds the GPU or a share of it.");
  for (const GpuReport& gpu : report.gpus) {
    for (const Workload& workload : gpu.workloads) {
      out.sample({{"pci", gpu.pci.text()},
                  {"workload_namespace", workload.namespace_name},
                  {"workload_pod", workload.pod},
                  {"workload_container", workload.container},
                  {"owner_kind", workload.owner_kind},
                  {"owner", workload.owner}},
                 1);
    }
  }
  out.family("gpuwitness_gpu_leftover_memory_bytes", "gauge", "Memory in use on a GPU that no workload holds.");
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.leftover_memory_mib) out.sample({{"pci", gpu.pci.text()}}, *gpu.leftover_memory_mib * 1024 * 1024);
  }
}

void write_sources(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_replay", "gauge", "1 if all of this is a replay and no measurement.");
  out.sample({}, report.replay ? 1 : 0);
  out.family("gpuwitness_paused", "gauge", "1 while the operator has paused observation.");
  out.sample({}, report.paused_until ? 1 : 0);
  out.family("gpuwitness_no_gpus", "gauge",
             "Only on a Kubernetes node that has never had a GPU, and raises nothing: 1.");
  if (report.no_gpus) out.sample({}, 1);
  out.family("gpuwitness_admission_fallback", "gauge",
             "1 while observation fails, and only the qualified profile is offered.");
  out.sample({}, report.admission == Admission::kQualifiedProfileOnly ? 1 : 0);

  out.family("gpuwitness_source_up", "gauge", "1 while a source works.");
  for (const SourceReport& source : report.sources) out.sample({{"source", source.name}}, source.up ? 1 : 0);

  out.family("gpuwitness_kernel_events_total", "counter",
             "Kernel events, without drills. For graphs, never for alerts.");
  for (const auto& [key, count] : report.event_counts) {
    out.sample({{"pci", label(key.pci)}, {"kind", name(key.kind)}, {"code", label(key.code)}},
               static_cast<double>(count));
  }

  out.family("gpuwitness_kernel_records_lost_total", "counter",
             "Records that the kernel overwrote before they were read.");
  out.sample({}, static_cast<double>(report.records_lost));
}

void write_checks(net::Exposition& out, const Report& report) {
  out.family("gpuwitness_check_passing", "gauge",
             "1 or 0 for each check of the fabric and the host that applies here.");
  for (const CheckReport& check : report.checks) {
    if (check.state == CheckReport::State::kPassing) out.sample({{"check", name(check.check)}}, 1);
    if (check.state == CheckReport::State::kFailing) out.sample({{"check", name(check.check)}}, 0);
  }
}

void write_ports(net::Exposition& out, const Report& report) {
  if (!report.host) return;
  const auto write = [&](std::string_view metric, std::string_view help, std::optional<double> (*value)(const Port&)) {
    out.family(metric, metric.ends_with("_total") ? "counter" : "gauge", help);
    for (const Port& port : report.host->ports) {
      if (const auto number = value(port))
        out.sample({{"device", port.device}, {"port", std::to_string(port.number)}, {"link_layer", port.link_layer}},
                   *number);
    }
  };
  using Value = std::optional<double>;
  write("gpuwitness_port_up", "1 while an InfiniBand or RoCE port is active.",
        [](const Port& port) { return port.state.empty() ? Value() : Value(port.up()); });
  write("gpuwitness_port_rate_bytes_per_second", "The rate of an active port.",
        [](const Port& port) { return port.rate_gbps ? Value(*port.rate_gbps * 1e9 / 8) : Value(); });
  write("gpuwitness_port_downed_total", "How often its link went down.",
        [](const Port& port) { return port.times_downed; });
  write("gpuwitness_port_errors_total", "Symbol, receive, recovery and integrity errors.",
        [](const Port& port) { return port.errors; });
}

void write_former_name(net::Exposition& out, const std::optional<outputs::FormerName>& former) {
  out.family("gpuwitness_node_renamed", "gauge",
             "When this machine took its present name, in Unix seconds. It ends the alerts of the former one.");
  if (former) out.sample({{"former_node", former->name}}, seconds(former->changed_at.time_since_epoch()));
}

void write_all(net::Exposition& out, const outputs::View& view) {
  write_health(out, view);
  write_withdrawn(out, view);
  write_set_aside(out, *view.report);
  write_workloads(out, *view.report);
  write_incidents(out, view);
  write_sources(out, *view.report);
  write_former_name(out, view.former_name);
  write_readings(out, *view.report);
  write_channels(out, view.channels);
  write_checks(out, *view.report);
  write_ports(out, *view.report);
}

}  // namespace

net::Exposition::Families metric_families() {
  net::Exposition::Families families;
  net::Exposition out("", &families);
  write_all(out, {.report = std::make_shared<const Report>(Report{.host = std::make_shared<const HostSnapshot>()}),
                  .closed = std::make_shared<const std::vector<Incident>>()});
  return families;
}

void write_channels(net::Exposition& out, const std::vector<ChannelStatus>& channels) {
  const auto write = [&](std::string_view metric, std::string_view help, uint64_t ChannelStatus::* number) {
    out.family(metric, metric.ends_with("_total") ? "counter" : "gauge", help);
    for (const ChannelStatus& channel : channels)
      out.sample({{"channel", channel.name}}, static_cast<double>(channel.*number));
  };
  write("gpuwitness_outbox_cards", "Messages that wait to be delivered.", &ChannelStatus::waiting);
  write("gpuwitness_cards_delivered_total", "Messages delivered, alone or in a digest.", &ChannelStatus::delivered);
  write("gpuwitness_cards_dropped_total", "Messages given up: refused twice, or pushed out of a full outbox.",
        &ChannelStatus::dropped);
  write("gpuwitness_delivery_failures_total", "Attempts that failed.", &ChannelStatus::failures);
}

std::string render_metrics(const outputs::View& view) {
  net::Exposition out(view.report->node);
  write_all(out, view);
  std::string text = out.take();
  if (view.compat.gpud) text += compat::gpud_metrics(*view.report);
  if (view.compat.dcgm) text += compat::dcgm_metrics(*view.report);
  return text;
}

}  // namespace gpuwitness::http
