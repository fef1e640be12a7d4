#include "base/json.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "outputs/device_plugin/device_list.h"
#include "outputs/http/routes.h"
#include "outputs/node_conditions/announcements.h"
#include "outputs/slurm/drain.h"
#include "simulation.h"

namespace gpuwitness::sim {
namespace {

void expect(bool holds, std::string_view view, const GpuReport& gpu) {
  if (!holds) throw Violation{kViewsDiffer, fmt::format("{} differs on {}", view, gpu.pci.text())};
}

// Empty if there is no such series.
std::string_view value_of(std::string_view metrics, std::string_view series, const GpuReport& gpu) {
  return before(after(metrics, fmt::format("\n{}{{node=\"node\",pci=\"{}\"}} ", series, gpu.pci.text())), "\n");
}

// What stands behind the model in the GPU's row of the table.
std::vector<std::string_view> words_of(std::string_view status, const GpuReport& gpu) {
  auto words = split(before(after(status, "  " + gpu.pci.text()), "\n"), " ");
  std::erase(words, "");
  words.resize(3);
  return {words.begin() + 1, words.end()};
}

}  // namespace

void check_views(const Report& report) {
  const outputs::View view{.report = std::make_shared<const Report>(report),
                           .closed = std::make_shared<const std::vector<Incident>>()};
  const std::string metrics = http::serve({"GET", "/metrics"}, view, false).body;
  const Report sent = from_json_text<Report>(http::serve({"GET", "/api/v1/report"}, view, false).body).value();
  const std::string status = cli::describe(sent);
  device_plugin::DeviceList offer = device_plugin::make_device_list(report, {});

  Health worst = report.node_health;
  for (size_t i = 0; i < report.gpus.size(); ++i) {
    const GpuReport& gpu = report.gpus[i];
    worst = std::max(worst, gpu.health);
    constexpr std::string_view kLevels[] = {"0", "", "1", "2"};
    expect(value_of(metrics, "gpuwitness_gpu_health", gpu) == kLevels[static_cast<size_t>(gpu.health)] &&
               value_of(metrics, "gpuwitness_gpu_in_service", gpu) == (gpu.in_service ? "1" : "0"),
           "/metrics", gpu);
    expect(sent.gpus.at(i).health == gpu.health && sent.gpus.at(i).in_service == gpu.in_service, "the JSON", gpu);
    expect(words_of(status, gpu) == std::vector<std::string_view>{name(gpu.health), gpu.in_service ? "yes" : "no"},
           "status", gpu);
    const device_plugin::Resource& resource = offer.resources["nvidia.com/gpu"];
    const bool offered = std::ranges::any_of(resource.devices, [&](const device_plugin::Device& one) {
      return one.healthy && resource.gpus[one.gpu].pci == gpu.pci;
    });
    expect(offered == (gpu.in_service && gpu.admitted), "the device plugin", gpu);
  }

  const bool all_in_service = std::ranges::all_of(report.gpus, &GpuReport::in_service);
  const bool raised =
      std::ranges::count(node_conditions::conditions_of(report), "True", &node_conditions::Condition::status) > 0;
  const bool has_fault = std::ranges::any_of(report.incidents, &Incident::keeps_out_of_service);
  if (raised != has_fault || slurm::drain_reason(report).empty() != all_in_service)
    throw Violation{kViewsDiffer, "the node's conditions or Slurm's reason differ"};
  constexpr int kExits[] = {0, 3, 1, 2};
  if (!report.gpus.empty() && cli::exit_status(sent.health) != kExits[static_cast<size_t>(worst)])
    throw Violation{kViewsDiffer, "the exit status differs"};
}

}  // namespace gpuwitness::sim
