// The fleet's incidents and holds over time, as Prometheus has them: for a handover, for one job, or for one card.
#pragma once

#include "apps/gateway/prometheus/client.h"
#include "model/incident.h"

namespace gpuwitness::gateway {

// Every selector that is set must match.
struct TimelineQuery {
  Time since{};
  std::string job;   // a pod, an owner or a Slurm job, with or without its namespace
  std::string uuid;  // of a GPU
};

struct TimelineEntry {
  enum class State : uint8_t {
    kOpen,
    kClosed,
    kUnknown,  // its agent no longer shows it, and showed no close: the node is silent, or was at the time
  };

  std::string node;
  std::string cluster;
  State state = State::kUnknown;
  // One of these two.
  std::optional<Incident> incident;
  std::optional<Hold> hold;  // kClosed if its node no longer shows it

  Time began() const { return incident ? incident->opened : hold.value_or(Hold()).at; }
};
constexpr auto names_of(TimelineEntry::State) { return name_list("open", "closed", "unknown"); }

// Where a card has been. The times are exact to ten minutes.
struct Stay {
  std::string node;
  std::string cluster;
  std::string pci;
  Time first_seen{};
  Time last_seen{};
};

struct Timeline {
  Time at{};
  Time since{};
  std::vector<TimelineEntry> entries;  // those that were open at any time since then, oldest first
  std::vector<Stay> stays;             // if a card was asked about
  std::string warning;                 // why the answer is partial
};

// Blocks. A query that fails is an error.
Result<Timeline> read_timeline(const Prometheus& prometheus, const TimelineQuery& query);

}  // namespace gpuwitness::gateway
