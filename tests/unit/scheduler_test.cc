#include <gtest/gtest.h>

#include "apps/remediate/node.h"
#include "base/json_codec.h"
#include "outputs/device_plugin/device_list.h"
#include "outputs/node_conditions/announcements.h"

namespace gpuwitness {
namespace {

TEST(DeviceList, AFailureDoesNotTipTheChoiceOfMigProfile) {
  Report report;
  for (const char* profile : {"1g", "1g", "2g", "2g"}) {
    const auto number = static_cast<uint8_t>(report.gpus.size());
    const std::string uuid = std::to_string(number);
    report.gpus.push_back({.pci = {.bus = number},
                           .uuid = uuid,
                           .admitted = true,
                           .layout = {.mig_on = true, .mig_devices = {{{0, uuid, profile}}}}});
  }
  const auto healthy = [&] {
    const device_plugin::DeviceList list =
        device_plugin::make_device_list(report, {.mig = device_plugin::MigStrategy::kSingle});
    std::string ids;
    for (const device_plugin::Device& device : list.resources.at("nvidia.com/gpu").devices)
      ids += device.healthy ? device.id : "";
    return ids;
  };
  EXPECT_EQ(healthy(), "01");
  report.gpus[0].in_service = false;
  EXPECT_EQ(healthy(), "1");
  report.gpus[1].in_service = false;
  EXPECT_EQ(healthy(), "23");
}

TEST(Remediation, AFaultIsOnlyAsFreshAsItsOwnHeartbeat) {
  Json node = {{"metadata", {{"name", "a"}, {"resourceVersion", "1"}}}};
  for (const kube_api::GpuCondition& condition : kube_api::kGpuConditions) {
    const bool is_set = condition.action == Action::kReboot;
    node["status"]["conditions"].push_back(
        {{"type", condition.type},
         {"status", is_set ? "True" : "Unknown"},
         {"lastHeartbeatTime", is_set ? "2026-01-01T00:00:00Z" : "2026-06-01T00:00:00Z"}});
  }
  EXPECT_EQ(whole_seconds(remediate::read_node(node).agent.heartbeat.value()), "2026-01-01T00:00:00Z");
}

}  // namespace
}  // namespace gpuwitness
