#pragma once

#include <map>

#include "apps/scan/saved_log.h"
#include "apps/scan/window.h"
#include "catalog/policy.h"
#include "catalog/reason.h"
#include "model/incident.h"
#include "sources/kernel_log/parser/prefix.h"

namespace gpuwitness::scan {

// What the reading of every log depends on.
struct Rules {
  catalog::Policy policy;
  Window window;
  Time now;
  std::optional<Duration> interval;  // between saved readings that have no time
};

// Whether `a` says more than `b`: by its class, then by stating a cause, then by its action.
bool is_worse(const Finding& a, const Finding& b);
// Gives `finding` what comes from the worst line of `worse`.
void take_judgement(Finding& finding, const Finding& worse);
// A driver that loads has got the cards that it needs, so these turn out to have been no fault.
bool is_disproved_by_driver_load(const Finding& finding);

Finding finding_of(Incident incident);
// For a fault that only saved output shows.
Finding finding_of(Kind kind, EventClass event_class, Action action, catalog::Reason reason, std::string_view evidence);

// Gathers the events of one log into its runs. It keeps references to both arguments. Not thread-safe.
class RunCollector {
 public:
  RunCollector(SavedLog& log, const Rules& rules) : log_(log), rules_(rules) {}

  // Both add to the log's last boot, which must exist.
  void add(KernelEvent& event, const kernel_log::Prefix& prefix, uint64_t line);
  void add(Finding found, const kernel_log::Prefix& prefix, uint64_t line);
  void remove_if(bool (*is_disproved)(const Finding&));

 private:
  // Where a line lies. Only the lines of one log are compared, so the year and the zone may be guessed.
  struct Position {
    std::optional<Time> time;
    std::pair<int64_t, int64_t> side;  // equal for lines that --since and --until cannot part
  };

  // The latest run of one kind, code and address.
  struct Open {
    size_t run = 0;
    std::pair<int64_t, int64_t> side;
    std::optional<Time> first;
    std::optional<Time> last;
  };

  Position position_of(const kernel_log::Prefix& prefix) const;
  void apply_good_news(const KernelEvent& event);
  // Counts a line. Returns its run's finding, with whether the line is now the run's first.
  std::pair<Finding&, bool> count_line(EventKey key, const std::string& uuid, std::string_view message,
                                       const kernel_log::Prefix& prefix, const Position& position, uint64_t line);

  SavedLog& log_;
  const Rules& rules_;
  catalog::RepeatWindows repeats_;
  std::map<EventKey, Open> open_;
  std::map<Pci, std::string> uuids_;  // as the log last named them
};

}  // namespace gpuwitness::scan
