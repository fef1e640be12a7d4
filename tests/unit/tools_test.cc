// The decisions behind the commands, without a process or a file.
#include <gmock/gmock.h>

#include "apps/tools/bundle.h"
#include "apps/tools/calibrate.h"
#include "apps/tools/doctor.h"
#include "apps/tools/explanation.h"
#include "apps/tools/history.h"
#include "apps/tools/profile.h"
#include "apps/tools/reboot.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Pci kSlotA{.bus = 1};
constexpr Pci kSlotB{.bus = 2};
constexpr Time kBoot = Time() + 1000h;

TEST(Kured, FollowsTheDecisionOfTheReport) {
  Report report{.required_action = Action::kReboot, .reboot_required = true};
  report.incidents = {{.action = Action::kReboot, .opened = kBoot - 1h, .keeps_out_of_service = true}};
  EXPECT_TRUE(needs_reboot(report, kBoot));
  report.reboot_required = false;
  report.incidents[0].opened = kBoot + 1h;
  EXPECT_FALSE(needs_reboot(report, kBoot));
}

TEST(Kured, DecidesForAnAgentWhoseReportDoesNot) {
  const struct {
    std::string_view name;
    Incident incident;
    bool want;
  } cases[] = {
      {"a fault of this boot", {.action = Action::kReboot, .opened = kBoot + 20s, .keeps_out_of_service = true}, true},
      {"it outlived a reboot", {.action = Action::kReboot, .opened = kBoot - 1h, .keeps_out_of_service = true}, false},
      {"inspection", {.action = Action::kInspectHardware, .opened = kBoot + 1h, .keeps_out_of_service = true}, false},
      {"the GPU is in service", {.action = Action::kReboot, .opened = kBoot + 1h}, false},
  };
  for (const auto& c : cases) EXPECT_EQ(needs_reboot({.incidents = {c.incident}}, kBoot), c.want) << c.name;
}

std::string probe_remedy(Error problem) {
  Examination seen;
  seen.snapshot.set_problem(std::move(problem));
  return diagnose({}, seen).sources.back().remedy;
}

TEST(Doctor, ChoosesTheRemedyByTheCodeAlone) {
  EXPECT_THAT(probe_remedy({"any words", ErrorCode::kDriverMismatch}), HasSubstr("Reload it"));
  EXPECT_THAT(probe_remedy({"cannot run /opt/mismatch/nvidia-smi"}), HasSubstr("--nvidia-smi"));
}

TEST(Doctor, HasARemedyForEachMessageOfNvidiaSmi) {
  const std::pair<std::string, std::string> cases[] = {
      {"Failed to initialize NVML: Driver/library version mismatch", "Reload it"},
      {"Failed to initialize NVML: Unknown Error", "/dev/nvidia*"},
      {"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "modprobe nvidia"},
      {"NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.", "the driver's libraries"},
      {"Unable to determine the device handle for GPU0: 0000:01:00.0: Unknown Error", "power-cycle"},
      {"No devices were found", "has no GPU"},
  };
  for (const auto& [message, want] : cases) {
    const gpu::QueryOutput output = gpu::parse_query(message + "\n", {"index", "pci.bus_id", "name"}, kBoot);
    EXPECT_THAT(probe_remedy({output.message, output.message_code}), HasSubstr(want)) << message;
  }
}

TEST(Doctor, AnUnreadableLogIsUnknownUnlessAFaultIsSeen) {
  Examination seen;
  seen.report.health = Health::kUnhealthy;
  seen.report.incidents = {{.kind = Kind::kBlind, .severity = Health::kUnhealthy}};
  EXPECT_EQ(diagnose({}, seen).health, Health::kUnknown);
  seen.report.incidents.push_back({.kind = Kind::kMissing, .severity = Health::kUnhealthy});
  EXPECT_EQ(diagnose({}, seen).health, Health::kUnhealthy);
}

TEST(DeviceHistory, FollowsTheDeviceThroughItsSlots) {
  const Time swap = kBoot + 10h;
  const History past{.incidents = {{.id = "own", .pci = kSlotA, .opened = swap - 1h, .closed = swap},
                                   {.id = "other's", .pci = kSlotB, .opened = swap - 1h, .closed = swap},
                                   {.id = "open", .pci = kSlotB, .opened = swap + 1h}},
                     .devices = {{.uuid = "GPU-moved", .places = {{kSlotA, kBoot}, {kSlotB, swap}}},
                                 {.uuid = "GPU-gone", .places = {{kSlotB, kBoot}}}}};
  const Report report{.gpus = {{.index = 1, .pci = kSlotB, .uuid = "GPU-moved"}}};
  const auto has_id = [](const char* id) { return testing::Field(&Incident::id, id); };
  EXPECT_THAT(device_history(past, report, "1")->incidents, ElementsAre(has_id("own"), has_id("open")));
  EXPECT_THAT(device_history(past, report, "gpu-gone")->incidents, ElementsAre(has_id("other's")));
  EXPECT_THAT(gpu_story(past, report, "1")->incidents, ElementsAre(has_id("open"), has_id("own")));
}

TEST(Explain, ReadsCodesAndKinds) {
  EXPECT_EQ(explain("Xid 119", {})->code, 119);
  EXPECT_EQ(explain("20034", {})->kind, Kind::kSxid);
  EXPECT_EQ(explain("xid 20034", {})->kind, Kind::kXid);
  EXPECT_FALSE(explain("9999", {})->known);
  for (const KindInfo& kind : kKinds)
    EXPECT_EQ(explain(kind.name, {}).has_value(), !has_code(*from_name<Kind>(kind.name))) << kind.name;
}

TEST(MakeProfile, MixedModelsNeedAChoiceAndGivenFieldsStay) {
  const Snapshot snapshot{
      .gpus = {{.pci = kSlotA, .index = 0, .model = "A100"}, {.pci = kSlotB, .index = 1, .model = "T4"}}};
  EXPECT_FALSE(choose_profiled_gpu(snapshot, "", ""));
  EXPECT_EQ(choose_profiled_gpu(snapshot, "", "T4").value(), &snapshot.gpus[1]);
  ProfileFile profile;
  profile.device_name = "as given";
  fill_profile(profile, snapshot.gpus[1], snapshot.gpus);
  EXPECT_EQ(profile.device_name, "as given");
  EXPECT_EQ(profile.gpu_count, 1);
  EXPECT_THAT(profile.filled, ElementsAre("gpu_count"));
}

TEST(Calibrate, AnIdleGpuIsNotThrottled) {
  Conditions conditions;
  for (const std::string reason : {"gpu_idle", "sw_power_cap"}) {
    Snapshot snapshot{.gpus = {{.pci = kSlotA}}};
    snapshot.gpus[0].readings.set(Field::kThrottleReasons, Reading::observed(std::vector{reason}, kBoot));
    add_observation(conditions, nullptr, snapshot);
  }
  add_observation(conditions, nullptr, {});
  EXPECT_THAT(warnings_about(conditions), ElementsAre(HasSubstr("throttled in 1 of 2"), "1 of 3 observations failed"));
}

TEST(BundleEvidence, HoldsNoArgumentsOfPrograms) {
  Evidence evidence;
  evidence.report.gpus = {{.processes = {{7, "/usr/bin/python3 --key hidden"}}}};
  redact(evidence);
  EXPECT_EQ(evidence.report.gpus[0].processes[0].name, "python3");
  EXPECT_EQ(without_process_lists("GPU 0\n    Processes\n        Name : hidden\n    Clocks"), "GPU 0\n    Clocks\n");
}

}  // namespace
}  // namespace gpuwitness::tools
