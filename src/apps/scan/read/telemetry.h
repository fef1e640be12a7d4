#pragma once

#include "apps/scan/runs.h"
#include "health/engine.h"
#include "sources/gpu/nvidia_smi/saved_csv.h"

namespace gpuwitness::scan {

// Plays saved readings to the agent's own judge, and keeps each incident that it opens as a run. Memory does not grow
// with the rows. It never blocks. Not thread-safe.
class Telemetry {
 public:
  // It keeps references to the last two.
  Telemetry(gpu::SavedCsv csv, SavedLog& log, const Rules& rules);

  // Call it with each line after the header.
  void read(std::string_view line, uint64_t number);
  void finish();

 private:
  // Where the times come from, in falling order of trust.
  enum class Clock : uint8_t {
    kDates,
    kMinutesAndSeconds,  // all that Excel keeps of a date
    kInterval,           // none: the rounds are counted
  };

  // The rows of one call of nvidia-smi.
  struct Round {
    std::vector<gpu::SavedCsv::Row> rows;
    std::optional<Time> time;
    uint64_t line = 0;
  };

  std::optional<Time> time_in(const gpu::SavedCsv::Row& row);
  bool begins_round(const gpu::SavedCsv::Row& row, const std::optional<Time>& time) const;
  void end_round();
  void observe(const Round& round, Time time);
  void check_order(Time time);
  void keep(const Incident& incident);
  void note_what_was_judged();

  gpu::SavedCsv csv_;
  SavedLog& log_;
  const Rules& rules_;
  health::Settings settings_;
  health::State state_;

  Clock clock_ = Clock::kDates;
  std::string disorder_;  // why its rows are no series of one host's readings
  std::optional<std::string> host_;
  bool has_joined_files_ = false;  // with other columns
  uint64_t rows_ = 0;
  uint64_t unread_rows_ = 0;
  uint64_t long_gaps_ = 0;  // between two rounds
  Duration time_in_gaps_{};
  Round round_;
  Round last_observed_;
  uint64_t rounds_ = 0;
  uint64_t observations_ = 0;
  std::optional<Time> start_;
  Time latest_{};
  Time observed_at_{};
  Duration uptime_{};                          // which never runs backwards, as the dates may
  std::vector<std::string> gpus_;              // by Row::gpu, in the order of their first rows
  std::map<std::string, uint64_t> opened_at_;  // the line of each open incident
};

}  // namespace gpuwitness::scan
