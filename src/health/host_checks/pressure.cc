// The host has run out of something. Each ends only well below the level that began it, so that it does not flap.
#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

Rulings rule(Kind kind, bool too_much, bool well_below, Fault fault) {
  fault.debounce = true;
  return {{{kind, std::nullopt, "exhausted",
            too_much     ? Verdict::fault(std::move(fault))
            : well_below ? Verdict::clear()
                         : Verdict::unsettled()}}};
}

}  // namespace

// A training job keeps every CPU busy, which is no fault.
Rulings judge_cpu(HostView& view) {
  if (!view.host.load) return std::nullopt;
  const auto [load, cpus] = *view.host.load;
  return rule(Kind::kCpu, load >= 4 * cpus, load < 3 * cpus,
              {.summary = "Far more tasks wait than the CPUs can serve",
               .evidence = fmt::format("the 15-minute load is {} on {} CPUs", load, cpus),
               .remedy = "Find the processes that run or hang, with top.",
               .closes_when = "the load is below three times the CPUs"});
}

Rulings judge_memory(HostView& view) {
  if (!view.host.available) return std::nullopt;
  const auto [available, total] = *view.host.available;
  return rule(Kind::kHostMemory, available < 0.02 * total, available >= 0.04 * total,
              {.summary = "The host is almost out of memory",
               .evidence = fmt::format("{:.1f} of {:.1f} GiB are available", available / kGib, total / kGib),
               .remedy = "Find the processes that hold it, before the kernel kills one.",
               .closes_when = "4% of the memory is available"});
}

Rulings judge_open_files(HostView& view) {
  if (!view.host.open_files) return std::nullopt;
  const auto [open, most] = *view.host.open_files;
  return rule(Kind::kOpenFiles, open >= 0.9 * most, open < 0.8 * most,
              {.summary = "The host is almost out of file descriptors",
               .evidence = fmt::format("{} of {} are in use", open, most),
               .remedy = "Find the process that leaks them, or raise fs.file-max.",
               .closes_when = "fewer than 80% are in use"});
}

}  // namespace gpuwitness::health
