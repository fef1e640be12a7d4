// What the gateway asks Prometheus about an alert. Each function blocks for its queries; see prometheus.h.
#pragma once

#include "apps/gateway/alert.h"
#include "apps/gateway/prometheus.h"

namespace gpuwitness::gateway {

// The rule of deploy/prometheus/rules.yml that is about the agent and not about its node.
constexpr std::string_view kSilentAlert = "GpuAgentSilent";

// Whether its rule reads an agent's health series.
bool is_about_health(const Alert& alert);

// Gives an alert in DCGM's or gpud's labels the node and address under which an agent reports that GPU, if one does.
void identify(Prometheus& prometheus, Alert& alert);

// The open incidents behind an alert, or failing that what its own labels say.
std::vector<Incident> open_incidents(Prometheus& prometheus, const Alert& alert);
// The incidents of its subject that closed after `since`, with the evidence.
Result<std::vector<Incident>> closed_incidents(Prometheus& prometheus, const Alert& alert, Time since, Time now);
// Those that have been open since then, and have no record of a close. `health` is the subject's now.
Result<std::vector<Incident>> vanished_incidents(Prometheus& prometheus, const Alert& alert, Time since, Time now,
                                                 Health health);
// When the earliest of its open incidents opened.
std::optional<Time> opened_at(Prometheus& prometheus, const Alert& alert);
bool is_replay(Prometheus& prometheus, const std::string& node);
Result<bool> has_unhealthy_gpu(Prometheus& prometheus, const std::string& node);

struct Finding {
  Health health = Health::kUnknown;  // unknown: no sample since `since`
  bool by_readings = false;          // there is no agent, and dcgm-exporter's readings move again
};
// How the subject is now, by the newest sample.
Finding look_at(Prometheus& prometheus, const Alert& alert, Time since);

}  // namespace gpuwitness::gateway
