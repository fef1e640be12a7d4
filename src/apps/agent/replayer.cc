#include "apps/agent/replayer.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::agent {
namespace {

std::vector<Fact> facts_of(Frame frame, Moment at, bool stands_for_log) {
  std::vector<Fact> facts;
  if (stands_for_log && !frame.boot.empty()) facts.emplace_back(Boot{frame.boot});
  kernel_log::Parser().parse(join(frame.kernel_lines, "\n"), [&](KernelEvent& event, const kernel_log::Place& place) {
    event.at = at;
    event.origin = stable_hash(fmt::format("replay/{}/{}/{}", at.uptime.count(), place.line, place.part));
    facts.emplace_back(std::move(event));
  });
  frame.started = at.uptime;
  frame.replay = true;
  frame.boot.clear();
  facts.emplace_back(std::move(static_cast<Snapshot&>(frame)));
  if (stands_for_log) facts.emplace_back(LogEnd{at.uptime});
  return facts;
}

}  // namespace

Replayer::Replayer(FrameSource source, Duration interval, bool stands_for_log, Sink sink,
                   std::optional<Repeat> repeat) {
  worker_.start(
      [this, source = std::move(source), interval, stands_for_log, sink = std::move(sink), repeat = std::move(repeat)] {
        play(source, interval, stands_for_log, sink);
        while (repeat && worker_.sleep(repeat->pause)) {
          repeat->start_over();
          play(source, interval, stands_for_log, sink);
        }
      });
}

void Replayer::play(const FrameSource& source, Duration interval, bool stands_for_log, const Sink& sink) const {
  std::optional<Moment> previous;
  source([&](Frame frame) {
    const Duration gap = previous ? std::max(frame.at - previous->wall, 0ms) : 0ms;
    if (!worker_.sleep(std::min(gap, interval))) return false;
    // The uptime begins as the real one, and advances by the recorded gaps.
    const Moment at{frame.at, previous.value_or(os::now()).uptime + gap};
    previous = at;
    frame.valid_for = std::max<Duration>(frame.valid_for, 2 * interval);
    sink(facts_of(std::move(frame), at, stands_for_log), at);
    return true;
  });
}

}  // namespace gpuwitness::agent
