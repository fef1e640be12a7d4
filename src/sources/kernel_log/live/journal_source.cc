// The journal, through the node's own journalctl: libsystemd cannot be linked statically.
#include <utility>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"
#include "platform/os/subprocess.h"
#include "sources/kernel_log/live/source.h"
#include "sources/kernel_log/parser/journal_entry.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr Duration kTimeout = 20s;
constexpr Duration kRetry = 2s;

std::vector<std::string> journalctl(std::initializer_list<std::string> more) {
  std::vector<std::string> argv = {"journalctl", "-k", "-b", "-o", "json", "--all", "--no-pager"};
  argv.insert(argv.end(), more);
  return argv;
}

std::optional<JournalEntry> last_entry(std::string_view text) {
  text = trim(text);
  return parse_journal_entry(text.substr(text.rfind('\n') + 1));
}

class JournalSource : public Source {
 public:
  explicit JournalSource(const LogPosition& from) : position_(kernel_position("journal", from)) {
    if (position_.cursor.empty()) already_read_until_us_ = position_.kernel_time_us;
    if (!position_.cursor.empty() || position_.kernel_time_us > 0) phase_ = ReadPhase::kBacklogResumed;
  }

  Result<bool> read(const std::string& /*boot*/, const Deliver& deliver) override {
    if (!journalctl_) {
      if (const auto started = start(); !started) return propagate(started);
    }
    archive::FdStream stream(journalctl_->out.get());
    const auto read = lines_.read(stream, [&](std::string_view block) { return parse_block(block, deliver); });
    os::drain(journalctl_->err, error_output_, os::Subprocess::kMaxOutputBytes);
    if (error_output_.size() > 4096) error_output_.erase(0, error_output_.size() - 4096);
    if (read && !stream.ended()) {
      if (backlog_end_cursor_.empty()) phase_ = ReadPhase::kLive;
      return backlog_end_cursor_.empty();
    }
    journalctl_->kill();
    os::wait_for_input({journalctl_->ended.get()}, 1s);
    journalctl_.reset();
    return fail("cannot read the journal: journalctl ended{}", reason(error_output_));
  }

  int fd() const override { return journalctl_ ? journalctl_->out.get() : -1; }
  Duration poll_interval() const override { return journalctl_ ? 1min : kRetry; }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  LogUnreadable::Source type() const override { return LogUnreadable::Source::kJournal; }

 private:
  static std::string reason(std::string_view error_output) {
    return trim(error_output).empty() ? "" : " (" + sanitize(before(trim(error_output), "\n"), 200) + ")";
  }

  // journalctl --follow never says that it has caught up, so first ask which entry is the newest.
  Result<> start() {
    const os::Output newest = subprocess_.run({"journal", journalctl({"-n", "1"})}, kTimeout);
    if (newest.end == os::Output::End::kFailed) return fail("{}", newest.err);
    const auto entry = last_entry(newest.out);
    // Without permission journalctl shows nothing and succeeds. Every real boot has kernel messages.
    if (!entry) return fail("cannot read the journal: journalctl shows no kernel messages{}", reason(newest.err));
    backlog_end_cursor_ = entry->cursor == position_.cursor ? "" : entry->cursor;
    auto argv = journalctl({"--follow", "--no-tail"});
    if (!position_.cursor.empty()) argv.push_back("--after-cursor=" + position_.cursor);
    os::log_debug("running {}", sanitize(join(argv, " ")));
    auto child = os::Child::start(argv);
    if (!child) return propagate(child);
    journalctl_.emplace(std::move(*child));
    lines_.clear();
    error_output_.clear();
    return {};
  }

  bool parse_block(std::string_view block, const Deliver& deliver) {
    Batch batch;
    parser_.parse(block, [&](KernelEvent& event, const Place& place) {
      const auto uptime_us = place.prefix.uptime_us;
      if (uptime_us && *uptime_us <= already_read_until_us_) return;
      const std::string_view cursor = before(after(after(place.text, R"("__CURSOR")"), "\""), "\"");
      event.at = phase_ != ReadPhase::kLive && uptime_us ? moment_of(*uptime_us, os::now()) : os::now();
      mark_phase(event, phase_);
      event.origin = stable_hash(fmt::format("{}/{}/{}", cursor, uptime_us.value_or(0), place.part));
      batch.add(event);
    });
    if (const auto entry = last_entry(block)) {
      position_.cursor = entry->cursor;
      position_.kernel_time_us = std::max(position_.kernel_time_us, entry->uptime_us.value_or(0));
    }
    if (contains(block, backlog_end_cursor_)) backlog_end_cursor_.clear();
    batch.position = position_;
    return batch.events.empty() || deliver(std::move(batch));
  }

  LogPosition position_;
  uint64_t already_read_until_us_ = 0;  // an earlier run read /dev/kmsg up to this kernel time
  os::Subprocess subprocess_;
  std::optional<os::Child> journalctl_;
  std::string error_output_;
  std::string backlog_end_cursor_;  // of the newest entry at the start; empty once that has been read
  LineReader lines_;
  Parser parser_;
  ReadPhase phase_ = ReadPhase::kBacklogFromStart;
};

}  // namespace

std::unique_ptr<Source> make_journal_source(const LogPosition& from) { return std::make_unique<JournalSource>(from); }

}  // namespace gpuwitness::kernel_log
