// A log file, read from its start and followed through rotation by rename or by copy and truncate.
#include <fmt/format.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/log.h"
#include "sources/kernel_log/live/file_boots.h"
#include "sources/kernel_log/live/log_file.h"
#include "sources/kernel_log/live/source.h"
#include "sources/kernel_log/parser/dates.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/parser.h"
#include "sources/kernel_log/parser/partial_line.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::kernel_log {
namespace {

// Between a rename and the new file, the path is absent for a moment.
constexpr Duration kRotationGap = 2s;
// A last line without its newline is parsed only after the writer has been silent for this long.
constexpr Duration kNewlineTimeout = 5s;
// How long "dmesg > file" may take to write the old text again.
constexpr Duration kRefillTimeout = 300ms;
// inotify says nothing of what another machine writes to a network file system, so even a watched file is polled.
constexpr Duration kWatchedPollInterval = 10s;

// What the source is waiting for between two reads.
enum class Awaiting : uint8_t {
  kNewLines,  // the normal state
  kPath,      // the path cannot be opened; after kRotationGap that is an error
  kRefill,    // the file has shrunk; after kRefillTimeout its text counts as new
  kNewline,   // the file ends in an event without a newline; after kNewlineTimeout that is parsed as it is
};

// What to do with a last line that has no newline.
enum class LastLine : uint8_t { kLeave, kParse };

// The state of one pass over the unread text of one file.
struct FilePass {
  const LogFile& file;
  const FileBoots& boots;
  const Source::Deliver& deliver;
  std::string tail;         // the last LogFile::kTailSize bytes that have been read
  std::string stored_boot;  // the boot of the position at the start, if that is not the current boot
  uint64_t file_hash = 0;   // see origin_of()
  Batch batch;
  std::optional<std::string> not_a_log;  // why, if the file turns out to be binary
};

// The hash of the text "INODE/GENERATION/OFFSET/PART", given `file_hash`, the hash of "INODE/GENERATION/". Formatting
// the whole text would be a tenth of the cost of a storm.
uint64_t origin_of(uint64_t file_hash, uint64_t offset, size_t part) {
  const uint64_t line_hash = stable_hash("/", stable_hash(fmt::format_int(offset).c_str(), file_hash));
  return stable_hash(fmt::format_int(part).c_str(), line_hash);
}

class FileSource : public Source {
 public:
  FileSource(std::string path, const LogPosition& from)
      : path_(std::move(path)), position_(from.source == "file" ? from : LogPosition{.source = "file"}) {}

  Result<bool> read(const std::string& boot, const Deliver& deliver) override {
    discard_notifications();
    boot_ = boot.empty() ? "unknown" : boot;
    interrupted_ = false;
    auto at_path = LogFile::open(path_);
    const auto read = at_path ? follow(std::move(*at_path), deliver) : await_path(at_path.error(), deliver);
    if (!read) return propagate(read);
    phase_ = ReadPhase::kLive;
    return check_lines_understood(parser_, path_).map([&] { return !interrupted_; });
  }

  int fd() const override { return inotify_.get(); }
  Duration poll_interval() const override {
    if (awaiting_ == Awaiting::kRefill) return kRefillTimeout;
    const bool is_idle = awaiting_ == Awaiting::kNewLines && fully_read_.has_value();
    return is_idle && is_watched_ ? kWatchedPollInterval : 1s;
  }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  LogUnreadable::Source type() const override { return LogUnreadable::Source::kFile; }

 private:
  // Enters `state`, unless the source is in it already. Returns how long it has been in that state.
  Duration await(Awaiting state) {
    const Duration now = os::now().uptime;
    if (awaiting_ != state) awaiting_since_ = now;
    awaiting_ = state;
    return now - awaiting_since_;
  }

  void stop_awaiting(Awaiting state) {
    if (awaiting_ == state) awaiting_ = Awaiting::kNewLines;
  }

  // `resumed` says whether the text at the stored position was found, so that what follows it is new.
  void set_backlog_phase(bool resumed) {
    if (phase_ != ReadPhase::kLive) phase_ = resumed ? ReadPhase::kBacklogResumed : ReadPhase::kBacklogFromStart;
  }

  void watch() {
    if (!inotify_) return;
    ::inotify_add_watch(inotify_.get(), os::parent_of(path_).c_str(), IN_CREATE | IN_MOVED_TO);
    is_watched_ = ::inotify_add_watch(inotify_.get(), path_.c_str(), IN_MODIFY | IN_MOVE_SELF) >= 0;
  }

  // A notification only wakes the reader. What has changed is learnt from the file itself.
  void discard_notifications() const {
    std::array<char, 4096> notifications;
    while (::read(inotify_.get(), notifications.data(), notifications.size()) > 0) {
    }
  }

  // The path cannot be opened. That is normal during a rotation, so the file that is still open is read meanwhile.
  Result<> await_path(const Error& error, const Deliver& deliver) {
    watch();
    fully_read_.reset();
    await(Awaiting::kPath);
    if (!file_) return tl::unexpected(error);
    if (file_->tail_at(position_)) std::ignore = read_file(*file_, {}, LastLine::kLeave, deliver);
    if (await(Awaiting::kPath) < kRotationGap) return {};
    return tl::unexpected(error);
  }

  // Reads what is new in the file that the path leads to, and before it the rest of any file that it has replaced.
  Result<> follow(LogFile at_path, const Deliver& deliver) {
    stop_awaiting(Awaiting::kPath);
    const LogFile::Status status = at_path.status();
    const bool is_new_inode = status.inode != position_.inode;
    if (!file_ || is_new_inode) watch();
    const bool is_unchanged = fully_read_ && *fully_read_ == status && position_.boot == boot_;
    if (is_unchanged && awaiting_ != Awaiting::kNewline) return {};
    fully_read_.reset();

    const bool has_read_text = at_path.tail_at(position_).has_value();
    set_backlog_phase(has_read_text && position_.offset > 0);
    const bool was_replaced = position_.inode != 0 && (is_new_inode || !has_read_text);
    if (was_replaced) {
      const bool may_switch = finish_old_file(at_path, has_read_text, deliver);
      if (!may_switch) return {};
    }
    stop_awaiting(Awaiting::kRefill);
    position_.inode = status.inode;
    file_ = std::move(at_path);

    const auto read = read_file(*file_, unread_boots(*file_), last_line_rule(status), deliver);
    if (!read) return fail("cannot read {}: {}", sanitize(path_), read.error().message);
    if (interrupted_) return {};
    position_.boot = boot_;
    fully_read_ = status;
    await_newline_if_missing(status);
    return {};
  }

  LastLine last_line_rule(const LogFile::Status& status) const {
    const bool writer_has_stopped = awaiting_ == Awaiting::kNewline && status.size == size_without_newline_ &&
                                    os::now().uptime - awaiting_since_ >= kNewlineTimeout;
    return writer_has_stopped ? LastLine::kParse : LastLine::kLeave;
  }

  void await_newline_if_missing(const LogFile::Status& status) {
    const bool ends_in_event = classify_partial_line(lines_.rest()) == PartialLine::kCompleteEvent;
    // The wait starts again whenever the file grows.
    if (!ends_in_event || status.size != size_without_newline_) stop_awaiting(Awaiting::kNewline);
    if (!ends_in_event) return;
    await(Awaiting::kNewline);
    size_without_newline_ = status.size;
  }

  // The path leads to another file or to other text than was being read. This reads the rest of the old text, wherever
  // rotation has put it, and returns whether it is time to switch to `at_path`. `has_read_text` says whether `at_path`
  // has the text that was last read, at the same offset.
  bool finish_old_file(const LogFile& at_path, bool has_read_text, const Deliver& deliver) {
    const LogFile::Status status = at_path.status();
    const bool is_new_inode = status.inode != position_.inode;
    const bool old_is_open = file_ && is_new_inode && file_->tail_at(position_);
    const bool old_was_overwritten = old_is_open && has_read_text && file_->status().deleted;
    if (!old_is_open || old_was_overwritten) file_ = find_rotated(path_, position_);

    // A file that took the old one's place with the same text is the same log.
    const bool old_still_exists = file_ && file_->status().inode == position_.inode;
    if (has_read_text && !old_still_exists) return true;

    const bool must_wait = file_ ? !read_rotated_files(at_path, status, deliver) : await_refill(status);
    if (must_wait || interrupted_) return false;
    os::log_debug("{} was rotated or rewritten; reading it from its start", sanitize(path_));
    start_file(at_path);
    return true;
  }

  // Reads the rest of `file_`, which rotation has moved away, and then any files that were rotated after it. Returns
  // false if `file_` may still grow. `status` is that of `at_path`.
  bool read_rotated_files(const LogFile& at_path, const LogFile::Status& status, const Deliver& deliver) {
    set_backlog_phase(/*resumed=*/true);
    const bool boot_starts_later = position_.boot != boot_ && !find_boot_markers(at_path, 0, lines_).starts.empty();
    const auto read_rest = [&](const LogFile& file, LastLine last_line) {
      FileBoots boots = unread_boots(file);
      if (boot_starts_later) boots.all_earlier = true;
      std::ignore = read_file(file, boots, last_line, deliver);  // an error here must not hide the new file
    };
    const std::vector<LogFile> rotated_later = rotated_since(path_, *file_);
    // The writer keeps writing to the renamed file until it is told to reopen the path.
    const bool may_grow = status.inode != position_.inode && status.size == 0 && rotated_later.empty();
    read_rest(*file_, may_grow ? LastLine::kLeave : LastLine::kParse);
    if (may_grow) return false;
    for (const LogFile& file : rotated_later) {
      if (interrupted_) break;
      start_file(file);
      read_rest(file, LastLine::kParse);
    }
    return true;
  }

  // "dmesg > file" empties the file and writes the same log again, which must not be read as new. Returns whether to
  // wait and see if that is happening.
  bool await_refill(const LogFile::Status& status) {
    if (position_.offset < LogFile::kTailSize || status.size >= position_.offset) return false;
    if (status.size == 0) return true;
    interrupted_ = await(Awaiting::kRefill) < kRefillTimeout;
    return interrupted_;
  }

  void start_file(const LogFile& file) {
    position_ = {
        .source = "file", .boot = position_.boot, .inode = file.status().inode, .generation = position_.generation + 1};
  }

  // The boots in the part of `file` after `position_`.
  FileBoots unread_boots(const LogFile& file) {
    // What is appended while this boot's agent follows the file cannot be from an earlier boot.
    if (position_.boot == boot_ && position_.offset > 0) return {};
    FileBoots boots = find_boot_markers(file, position_.offset, lines_);
    // The agent can start before syslog has written the first line of the new boot.
    const Moment now = os::now();
    const bool written_before_boot = Time(Duration(file.status().modified_ns / 1000000)) < now.wall - now.uptime;
    const bool has_rebooted = !position_.boot.empty() && position_.boot != boot_;
    boots.all_earlier = written_before_boot && has_rebooted && boots.starts.empty();
    return boots;
  }

  // The id of the boot that `offset` lies in. The text before the first marker belongs to the stored position's boot.
  // Other earlier boots have no known id, and are named after the offset of their marker.
  std::string boot_at(uint64_t offset, const FilePass& pass) const {
    if (!pass.boots.is_earlier(offset)) return boot_;
    const auto next_marker = std::ranges::upper_bound(pass.boots.starts, offset);
    const bool before_first_marker = next_marker == pass.boots.starts.begin();
    if (before_first_marker && !pass.stored_boot.empty()) return pass.stored_boot;
    return fmt::format("log:{}:{}", position_.generation, before_first_marker ? 0 : *std::prev(next_marker));
  }

  // A live line gets the time of its arrival. An old one gets its own date, or else its distance from the last line.
  Moment time_of(const Prefix& prefix, const FileBoots& boots, bool in_earlier_boot, Moment now) const {
    if (phase_ == ReadPhase::kLive) return now;
    Duration age{};
    if (const auto time = likely_time(prefix.date, now.wall)) {
      age = now.wall - *time;
    } else if (!in_earlier_boot && prefix.uptime_us && boots.last_uptime_us.value_or(0) > *prefix.uptime_us) {
      age = Duration((*boots.last_uptime_us - *prefix.uptime_us) / 1000);
    }
    return now + -std::max(age, 0ms);
  }

  // Delivers the events of `file` from `position_` on, and moves `position_` past them.
  Result<> read_file(const LogFile& file, const FileBoots& boots, LastLine last_line, const Deliver& deliver) {
    FilePass pass{.file = file,
                  .boots = boots,
                  .deliver = deliver,
                  .tail = file.tail_at(position_).value_or(""),
                  .stored_boot = position_.boot == boot_ ? "" : position_.boot,
                  .file_hash = stable_hash(fmt::format("{}/{}/", position_.inode, position_.generation))};
    const LineReader::Sink sink = [&](std::string_view block) { return read_block(block, pass); };
    lines_.clear();
    auto read = file.read_from(position_.offset, [&](archive::Stream& text) { return lines_.read(text, sink); });
    if (pass.not_a_log) return fail("{}", *pass.not_a_log);
    interrupt_if_emptied(file);
    if (!interrupted_ && last_line == LastLine::kParse && !lines_.rest().empty()) {
      read_block(lines_.rest(), pass);
      lines_.clear();
    }
    deliver_batch(pass);
    return read;
  }

  // Rotation by copy and truncate can happen between any two reads. What is read then is from the middle of new text.
  void interrupt_if_emptied(const LogFile& file) {
    if (!interrupted_) interrupted_ = file.was_emptied(position_);
  }

  // Returns whether to keep reading.
  bool read_block(std::string_view block, FilePass& pass) {
    interrupt_if_emptied(pass.file);
    if (interrupted_) return false;
    add_events(block, pass);
    if (position_.offset == 0) {
      TextCheck check;
      check.look_at(block);
      const bool is_binary = check.is_known_binary() || (pass.batch.events.empty() && check.looks_binary());
      if (is_binary) pass.not_a_log = check.problem();
      if (pass.not_a_log) return false;
    }
    advance_position(block, pass);
    if (!pass.batch.has_room_in_storm()) deliver_batch(pass);
    return !interrupted_;
  }

  void add_events(std::string_view block, FilePass& pass) {
    const Moment now = os::now();
    parser_.parse(block, [&](KernelEvent& event, const Place& place) {
      const uint64_t offset = position_.offset + place.offset;
      const bool in_earlier_boot = pass.boots.is_earlier(offset);
      if (in_earlier_boot) event.earlier_boot = boot_at(offset, pass);
      event.at = time_of(place.prefix, pass.boots, in_earlier_boot, now);
      mark_phase(event, phase_);
      event.origin = origin_of(pass.file_hash, offset, place.part);
      pass.batch.add(event);
    });
  }

  void advance_position(std::string_view block, FilePass& pass) {
    pass.tail += block.substr(block.size() - std::min(block.size(), LogFile::kTailSize));
    pass.tail.erase(0, pass.tail.size() - std::min(pass.tail.size(), LogFile::kTailSize));
    position_.offset += block.size();
    position_.tail_hash = stable_hash(pass.tail);
    position_.boot = boot_at(position_.offset, pass);
  }

  void deliver_batch(FilePass& pass) {
    if (pass.batch.events.empty()) return;
    pass.batch.position = position_;
    const bool keep_reading = pass.deliver(std::exchange(pass.batch, {}));
    if (!keep_reading) interrupted_ = true;
  }

  std::string path_;
  LogPosition position_;
  std::string boot_;                           // the id of the current boot
  std::optional<LogFile> file_;                // the file that `position_` is in
  std::optional<LogFile::Status> fully_read_;  // its status when it was last read to its end
  LineReader lines_;
  Parser parser_;
  os::Fd inotify_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};  // without it, the file is only polled
  bool is_watched_ = false;

  ReadPhase phase_ = ReadPhase::kBacklogFromStart;
  Awaiting awaiting_ = Awaiting::kNewLines;
  Duration awaiting_since_{};          // an uptime
  uint64_t size_without_newline_ = 0;  // of the file, in Awaiting::kNewline
  bool interrupted_ = false;           // the current read() will not reach the end of the log
};

}  // namespace

std::unique_ptr<Source> make_file_source(const std::string& path, const LogPosition& from) {
  return std::make_unique<FileSource>(path, from);
}

}  // namespace gpuwitness::kernel_log
