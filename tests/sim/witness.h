// The agent without its threads: the real parser, judge and stored JSON, with each step in the caller's hands.
#pragma once

#include "base/json.h"
#include "health/engine.h"
#include "sources/kernel_log/parser/parser.h"
#include "world.h"

namespace gpuwitness::sim {

class Witness {
 public:
  explicit Witness(const World& world, bool requires_test = false)
      : world_(world), settings_{.node = "node", .requires_test = requires_test} {
    start();
  }

  Result<CommandReply> take(const Fact& fact) { return health::apply(state, settings_, fact, world_.now, changes); }

  // The records from its position up to `end`, as /dev/kmsg gives them.
  void read(size_t end) {
    if (position < world_.ring_starts) {
      std::ignore = take(RecordsLost{world_.ring_starts - position});
      position = world_.ring_starts;
    }
    for (; position < end; ++position) {
      const Entry& entry = world_.entries[position];
      const std::string record =
          fmt::format("{},{},{},-;{}\n", entry.injected ? 12 : 4, position, entry.uptime / 1us, entry.line);
      parser_.parse(record, [&](KernelEvent& event, const kernel_log::Place&) {
        event.backlog = backlog_;
        event.at = world_.now + (backlog_ ? entry.uptime - world_.now.uptime : 0ms);
        event.origin = static_cast<uint64_t>(entry.step);
        std::ignore = take(event);
      });
    }
  }

  void reach_end(Duration read_began) {
    backlog_ = false;
    std::ignore = take(LogEnd{read_began});
  }

  void commit() {
    stored_ = state;
    stored_position_ = position;
  }

  // All that was not committed is gone.
  void restart() {
    state = from_json_text<health::State>(to_json_text(stored_)).value();
    position = stored_position_;
    start();
  }

  void lose_ledger() {
    stored_ = {.installed = true, .is_new = true};
    stored_position_ = 0;
  }

  Report report() const { return health::make_report(state, settings_, world_.now); }

  health::State state;
  size_t position = 0;
  health::Changes changes;

 private:
  void start() {
    position = std::max(position, world_.boot_starts);
    parser_ = kernel_log::Parser();
    backlog_ = true;
    std::ignore = take(Boot{world_.boot_id()});
  }

  const World& world_;
  health::Settings settings_;
  kernel_log::Parser parser_;
  bool backlog_ = true;
  health::State stored_;
  size_t stored_position_ = 0;
};

}  // namespace gpuwitness::sim
