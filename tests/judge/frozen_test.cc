#include <cmath>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "fake_node.h"

namespace gpuwitness {
namespace {

// The readings of the GPU whose hang this program was written for.
FakeNode still_node(double utilization) {
  FakeNode node(1);
  node.set(0, Field::kPower, 48.17);
  node.set(0, Field::kTemperature, 30.0);
  node.set(0, Field::kSmClock, 345.0);
  node.set(0, Field::kUtilization, utilization);
  return node;
}

void hold(FakeNode& node) {
  std::ignore = node.tell(Allocations{{{.workload = {.namespace_name = "ml", .pod = "train-0"}, .uuid = "GPU-0"}}});
}

void pass_minutes(FakeNode& node, int minutes) {
  for (int i = 0; i < minutes; ++i) node.wait(1min);
}

TEST(Frozen, NeedsWorkOnTheGpu) {
  const struct {
    std::string_view name;
    double utilization;
    bool pod;
    bool process;
    bool reads_log;
    Health want;
  } cases[] = {
      {"idle", 0, false, false, true, Health::kHealthy},
      {"idle, without the log", 0, false, false, false, Health::kHealthy},
      {"a pod at 0%", 0, true, false, true, Health::kDegraded},
      {"a process at 0%", 0, false, true, true, Health::kDegraded},
      {"a pod at 0%, without the log", 0, true, false, false, Health::kUnhealthy},
      {"constant utilization", 97, false, false, true, Health::kUnhealthy},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    FakeNode node = still_node(c.utilization);
    node.settings.reads_log = c.reads_log;
    node.set(0, Field::kProcessCount, c.process ? 1.0 : 0.0);
    if (c.process) node.card(0).processes = {{.pid = 7}};
    node.observe();
    if (c.pod) hold(node);
    pass_minutes(node, 14);
    EXPECT_EQ(node.open(), "");
    pass_minutes(node, 3);
    EXPECT_EQ(node.gpu(0).health, c.want);
    EXPECT_EQ(node.in_service(), "y");
  }
}

TEST(Frozen, AnOperatorsWordThatItIsIdleLastsUntilItsReadingsMove) {
  FakeNode node = still_node(0);
  node.observe();
  hold(node);
  pass_minutes(node, 17);
  const Incident incident = node.only_incident();
  EXPECT_TRUE(incident.remedy.ends_with("set-healthy --incident " + incident.id));
  std::ignore = node.tell(SetHealthy{.incident = incident.id});
  pass_minutes(node, 60);
  EXPECT_EQ(node.open(), "");
  node.set(0, Field::kPower, 300.0);
  pass_minutes(node, 18);
  EXPECT_EQ(node.open(), "frozen@0");
}

TEST(Frozen, ANewPodOnAStillGpuGetsItsTimeAndItsEndIsNoRecovery) {
  FakeNode node = still_node(0);
  pass_minutes(node, 24);
  hold(node);
  pass_minutes(node, 14);
  EXPECT_EQ(node.open(), "");
  pass_minutes(node, 3);
  std::ignore = node.tell(Allocations{});
  pass_minutes(node, 3);
  EXPECT_EQ(node.open(), "frozen@0");
}

TEST(Frozen, BearsOutALineFromBeforeTheInstall) {
  FakeNode node = still_node(0);
  node.log(xid(0, 119), [](KernelEvent& event) { event.backlog = true; });
  pass_minutes(node, 14);
  EXPECT_EQ(node.in_service(), "y");
  pass_minutes(node, 3);
  EXPECT_EQ(node.in_service(), "n");
  node.restart_agent();
  node.observe();
  EXPECT_EQ(node.in_service(), "n");
}

// seconds,gpu,model,utilization,memory_utilization,power_w,power_limit_w,temperature_c,memory_temperature_c,
// sm_clock_mhz,max_sm_clock_mhz,memory_used_mib,throttle_mask
void take_row(FakeNode& node, const std::vector<std::string_view>& cells) {
  constexpr double kDriversOwnMib = 1024;
  const auto number = [&](size_t column) {
    std::string_view cell = cells.at(column);
    return consume_decimal(cell);
  };
  const int gpu = static_cast<int>(number(1).value());
  if (std::ranges::count(node.gpus, address(gpu), &GpuSnapshot::pci) == 0) node.plug(gpu, fmt::format("GPU-{}", gpu));
  for (const auto& [column, field] :
       {std::pair(3, Field::kUtilization), {5, Field::kPower}, {7, Field::kTemperature}, {9, Field::kSmClock}}) {
    if (const auto value = number(column)) node.set(gpu, field, std::round(*value * 100) / 100);
  }
  node.set(gpu, Field::kProcessCount, 0.0);
  node.card(gpu).processes.assign(number(11) > kDriversOwnMib ? 1 : 0, {.pid = 7});
}

TEST(Frozen, IsInNoPublishedTraceOfWorkingGpus) {
  const std::filesystem::path folder = "../shared/data/telemetry";
  if (!exists(folder)) GTEST_SKIP() << "there is no " << folder;
  int traces = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".csv") continue;
    ++traces;
    FakeNode node(0);
    node.settings.reads_log = false;  // the stricter case
    const Moment start = node.now;
    std::ifstream rows(file.path());
    std::string row;
    std::string time_of_last_row;
    std::getline(rows, row);
    while (std::getline(rows, row)) {
      const auto cells = split(row, ",");
      if (cells[0] != time_of_last_row) node.observe();
      time_of_last_row = cells[0];
      node.now = start + Duration(std::llround(std::stod(time_of_last_row) * 1000));
      take_row(node, cells);
    }
    EXPECT_EQ(std::ranges::count(node.changes.opened, Kind::kFrozen, &Incident::kind), 0) << file.path();
  }
  EXPECT_GT(traces, 0);
}

}  // namespace
}  // namespace gpuwitness
