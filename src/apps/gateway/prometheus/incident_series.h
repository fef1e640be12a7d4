// Rebuilds incidents from the agents' series about them, which outputs/http/incident_metrics.h writes. Pure.
//
// An agent of an earlier release publishes no reasons. Its incidents stay without one, and the catalog then words them
// by their kind, code and action.
#pragma once

#include <vector>

#include "alerting/notification.h"
#include "apps/gateway/prometheus/answer.h"
#include "model/incident.h"

namespace gpuwitness::gateway {

// What a sample's labels say. Where it lacks one, or has a value that this release does not know, `defaults` holds.
Incident incident_of(const Sample& sample, Incident defaults = {});

// The GPU that a sample names, in an agent's labels or in dcgm-exporter's.
alerting::Subject subject_of(const Sample& sample);
// The time that a label holds; none if it is absent.
std::optional<Time> time_in(const Sample& sample, const char* label);
// From gpuwitness_gpu_held.
Hold hold_of(const Sample& sample);
// From gpuwitness_gpu_workload or gpuwitness_incident_workload.
Workload workload_of(const Sample& sample);

// For open incidents, with samples of gpuwitness_incident_reason. Several can share one series of gpuwitness_incident,
// as two full disks do, so the result can be longer.
std::vector<Incident> with_reasons(const std::vector<Incident>& incidents, const std::vector<Sample>& reasons);

// For incidents of the past: each gets the latest reason that fits it.
void add_latest_reasons(std::vector<Incident>& incidents, const std::vector<Sample>& reasons);

}  // namespace gpuwitness::gateway
