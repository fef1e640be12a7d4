// The text for the terminal that several commands share. These functions only format, and print nothing.
#pragma once

#include <string>

#include "apps/tools/name_lists.h"
#include "model/report.h"

namespace gpuwitness::cli {

// "Xid 119 on GPU 7 (0000:e1:00.0)", marked if it is a drill.
std::string headline(const Incident& incident);
std::string action_in_words(Action action);
// A paragraph for each, but only one for a fault that many of the node's GPUs share.
std::string describe(const std::vector<Incident>& incidents, size_t gpu_count, Time now);
// What, since when, what to do and what will clear it. `all_lines` adds its other kernel lines to the first.
std::string describe(const Incident& incident, Time now, bool all_lines);
// All of `status`.
std::string describe(Report report);
// A line that warns the reader of a replay; empty if `replay` is false.
std::string replay_banner(bool replay);

// Of more than `max_rows`, it shows the last.
std::string change_table(const std::vector<Change>& changes, size_t max_rows = SIZE_MAX);
std::string incident_table(const std::vector<Incident>& incidents);
std::string event_table(const std::vector<EventRecord>& events);

// "by alice at 2026-03-03 03:20:00 UTC: on my way".
std::string describe(const OperatorNote& note);
// "open", or "closed by operator alice after 5m: reseated".
std::string incident_state(const Incident& incident);

}  // namespace gpuwitness::cli
