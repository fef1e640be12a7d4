#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "sources/gpu/nvidia_smi/columns.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::gpu {
namespace {

// SmiCommand is the only maker of nvidia-smi's arguments, and these are all the inputs that it has.
TEST(SmiCommand, EveryArgumentThatItCanPassOnlyReads) {
  const std::set<std::string_view> read_only = {"--help-query-gpu",
                                                "--query-gpu",
                                                "--query-compute-apps",
                                                "--query-remapped-rows",
                                                "--format",
                                                "nvlink",
                                                "-s",
                                                "-q",
                                                "-R",
                                                "-e",
                                                "dmon",
                                                "-c",
                                                "1",
                                                "2",
                                                "et",
                                                "u",
                                                "--gpm-metrics",
                                                "1,3,4,5,10,11,12,13",
                                                "-L",
                                                "topo",
                                                "-m",
                                                "-i",
                                                "7"};
  std::vector<std::string> fields = {"index", "-r", " -pm 0"};  // even these would stay inside one argument
  for (const Column& column : columns()) fields.emplace_back(column.name);
  const SmiCommand smi = SmiCommand::locate("nvidia-smi", "", "/no/such/host").value();
  for (size_t question = 0; question < names_of(SmiQuery{}).size(); ++question) {
    for (const std::optional<int> index : {std::optional<int>(), std::optional(7)}) {
      const auto argv = smi.job(static_cast<SmiQuery>(question), fields, index).argv;
      ASSERT_GT(argv.size(), 1);
      for (size_t i = 1; i < argv.size(); ++i) EXPECT_TRUE(read_only.contains(before(argv[i], "="))) << argv[i];
      // Without a subcommand before them, these would set the ECC and the compute mode.
      EXPECT_TRUE(std::ranges::count(argv, "-e") == 0 || argv[1] == "nvlink");
      EXPECT_TRUE(std::ranges::count(argv, "-c") == 0 || argv[1] == "dmon");
    }
  }
}

TEST(Cells, NoSentinelIsAValue) {
  for (const CellType type : {CellType::kText, CellType::kNumber, CellType::kFlag, CellType::kThrottleMask}) {
    for (const char* cell : {"", "N/A", "[N/A]", "[Not Supported]", "[Requested functionality has been deprecated]"}) {
      EXPECT_EQ(read_cell(cell, type, {}).state, Reading::State::kUnsupported) << cell;
    }
    for (const char* cell : {"[Unknown Error]", "[Insufficient Permissions]", "[GPU is lost]", "[Something new]"}) {
      EXPECT_EQ(read_cell(cell, type, {}).state, Reading::State::kUnavailable) << cell;
    }
  }
  for (const char* cell : {"ERR!", "nan", "inf", "1e999", "12abc"}) {
    EXPECT_EQ(read_cell(cell, CellType::kNumber, {}).state, Reading::State::kUnavailable) << cell;
  }
}

TEST(Cells, ValuesAreReadWithOrWithoutUnits) {
  EXPECT_EQ(to_string(read_cell("77.71 W", CellType::kNumber, {})), "77.71");
  EXPECT_EQ(to_string(read_cell("-3", CellType::kNumber, {})), "-3");
  EXPECT_EQ(to_string(read_cell("1", CellType::kFlag, {})), "yes");
  EXPECT_EQ(to_string(read_cell("0x0000000000000488", CellType::kThrottleMask, {})),
            "hw_slowdown, hw_power_brake_slowdown, 0x400");
}

TEST(Query, EveryFormOfALostGpuIsNamed) {
  const std::pair<const char*, const char*> cases[] = {
      {"GPU0000:65:00.0: Unknown Error", "-1 0000:65:00.0 lost"},
      {"GPU 0000:0B:00.0: GPU is lost.  Reboot the system", "-1 0000:0b:00.0 lost"},
      {"gpu 0000:08:00.0: Unknown Error", "-1 0000:08:00.0 lost"},
      {"GPU3: 0000:04:00.0: Unknown Error", "3 0000:04:00.0 lost"},
      {"GPU1: A GPU reset must occur before this GPU can be used again.", "1 - needs_reset"},
  };
  for (const auto& [text, want] : cases) {
    const auto gpu = parse_query(fmt::format("Unable to determine the device handle for {}\n", text), {"index"}, {})
                         .unreachable.at(0);
    EXPECT_EQ(fmt::format("{} {} {}", gpu.index.value_or(-1), gpu.pci ? gpu.pci->text() : "-", name(gpu.probe_status)),
              want);
  }
}

TEST(Query, OnlyWholeRowsCountAndARowOfErrorsIsNoAnswer) {
  const auto output = parse_query(
      "WARNING: infoROM is corrupted\n"
      "0, 00000000:01:00.0, GPU-a, 40, 70.1, A card, with a comma\n"
      "1, 00000000:02:00.0, [Unknown Error], [Unknown Error], [Unknown Error], [Unknown Error]\n"
      "2, 00000000:03:00.0, GPU-c, 40, 70.1, A ca",
      {"index", "pci.bus_id", "uuid", "temperature.gpu", "power.draw", "name"}, {});
  ASSERT_EQ(output.gpus.size(), 2);
  EXPECT_EQ(output.gpus[0].model, "A card, with a comma");
  EXPECT_EQ(output.gpus[1].probe_status, ProbeStatus::kLost);
  EXPECT_EQ(output.gpus[1].uuid, "");
}

}  // namespace
}  // namespace gpuwitness::gpu
