#include "apps/agent/event_logger.h"

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::agent {
namespace {

constexpr size_t kMaxDecisionBytes = 1000;

std::string_view marker_of(const Incident& incident) {
  if (incident.replay) return "REPLAY: ";
  return incident.drill ? "DRILL: " : "";
}

std::string headline(const Incident& incident) {
  return fmt::format("{}{} [{}]", marker_of(incident), title_on_subject(incident), incident.id);
}

}  // namespace

EventLogger::EventLogger() {
  worker_.start([this] {
    while (worker_.wait(Duration::max(), messages_.fd())) write_queued();
    write_queued();
  });
}

void EventLogger::write_queued() {
  for (const std::vector<std::string>& decisions : decisions_.take_all()) {
    for (const std::string& decision : decisions) os::log_debug("{}", sanitize(decision, kMaxDecisionBytes));
  }
  for (const std::string& message : messages_.take_all()) os::log("{}", message);
}

void EventLogger::log_decisions(std::vector<std::string> decisions) {
  if (decisions.empty()) return;
  decisions_.try_push(std::move(decisions));
  worker_.wake();
}

void EventLogger::log_changes(const Report& report, const health::Changes& changes, bool has_probed_gpus) {
  if (has_probed_gpus && gpu_count_ != report.gpus.size()) {
    gpu_count_ = report.gpus.size();
    messages_.try_push(report.gpus.empty() ? "no NVIDIA GPU found; still serving, and watching for one"
                                           : "watching " + counted(report.gpus.size(), "GPU"));
  }
  log_sources(report);
  for (const Incident& incident : changes.opened) {
    messages_.try_push(fmt::format("{}: {}: {}\n  {}\n  {}", name(incident.severity), headline(incident),
                                   incident.summary, incident.evidence, incident.remedy));
  }
  for (const Incident& incident : changes.closed) {
    messages_.try_push(
        fmt::format("closed by {}: {}", name(incident.closed_by.value_or(ClosedBy::kOperator)), headline(incident)));
  }
}

void EventLogger::log_sources(const Report& report) {
  for (const SourceReport& source : report.sources) {
    bool& was_up = source_up_.try_emplace(source.name, true).first->second;
    if (was_up == source.up) continue;
    was_up = source.up;
    messages_.try_push(source.up ? fmt::format("source {} works again", source.name)
                                 : fmt::format("source {} is down: {}", source.name, source.problem));
  }
  if (records_lost_ && report.records_lost > *records_lost_) {
    messages_.try_push(fmt::format("the kernel overwrote {} before they could be read; log_buf_len enlarges its log",
                                   counted(report.records_lost - *records_lost_, "record")));
  }
  records_lost_ = report.records_lost;
}

}  // namespace gpuwitness::agent
