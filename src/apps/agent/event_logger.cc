#include "apps/agent/event_logger.h"

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::agent {
namespace {

std::string headline(const Incident& incident) {
  return fmt::format("{}{} [{}]",
                     incident.replay  ? "REPLAY: "
                     : incident.drill ? "DRILL: "
                                      : "",
                     title_on_subject(incident), incident.id);
}

}  // namespace

EventLogger::EventLogger()
    : thread_([this] {
        for (bool last = false; !last;) {
          os::wait_for_input({messages_.fd(), stop_.fd()}, 24h);
          last = stop_.is_set();
          for (const std::string& message : messages_.take_all()) os::log("{}", message);
        }
      }) {}

void EventLogger::tell(const Report& report, const health::Changes& changes, bool observed) {
  if (observed && gpus_ != report.gpus.size()) {
    gpus_ = report.gpus.size();
    messages_.try_push(report.gpus.empty() ? "no NVIDIA GPU found; still serving, and watching for one"
                                           : "watching " + counted(report.gpus.size(), "GPU"));
  }
  tell_sources(report);
  for (const Incident& incident : changes.opened) {
    messages_.try_push(fmt::format("{}: {}: {}\n  {}\n  {}", name(incident.severity), headline(incident),
                                   incident.summary, incident.evidence, incident.remedy));
  }
  for (const Incident& incident : changes.closed) {
    messages_.try_push(
        fmt::format("closed by {}: {}", name(incident.closed_by.value_or(ClosedBy::kOperator)), headline(incident)));
  }
}

void EventLogger::tell_sources(const Report& report) {
  for (const SourceReport& source : report.sources) {
    bool& was_up = source_up_.try_emplace(source.name, true).first->second;
    if (std::exchange(was_up, source.up) == source.up) continue;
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
