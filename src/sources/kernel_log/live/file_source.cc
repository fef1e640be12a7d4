// A log file, read from its start and followed through rotation by rename or by copy and truncate.
#include <fmt/format.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/kernel_log/live/log_file.h"
#include "sources/kernel_log/live/source.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/parser.h"
#include "sources/kernel_log/parser/text_check.h"
#include "sources/kernel_log/saved/boots.h"

namespace gpuwitness::kernel_log {
namespace {

// Between a rename and the new file, the path is absent for a moment.
constexpr Duration kRotationGap = 2s;
// A line is judged without its newline only when the writer has evidently stopped.
constexpr Duration kAbandoned = 5s;
constexpr Duration kRefill = 300ms;
// inotify says nothing of what another machine writes to a network file system.
constexpr Duration kUnnoticed = 10s;

// The boots in the unread part of a file.
struct Boots {
  std::vector<uint64_t> starts;
  std::optional<uint64_t> last_uptime_us;
  bool all_earlier = false;  // as when a newer file has a boot marker

  bool is_earlier(uint64_t offset) const { return all_earlier || (!starts.empty() && offset < starts.back()); }
};

// The hash of the text "INODE/GENERATION/OFFSET/PART", from that of its start. Formatting it whole would be a tenth of
// the cost of a storm.
uint64_t origin_of(uint64_t file_hash, uint64_t offset, size_t part) {
  const uint64_t line_hash = stable_hash("/", stable_hash(fmt::format_int(offset).c_str(), file_hash));
  return stable_hash(fmt::format_int(part).c_str(), line_hash);
}

class FileSource : public Source {
 public:
  FileSource(std::string path, const LogPosition& from)
      : path_(std::move(path)), position_(from.source == "file" ? from : LogPosition{.source = "file"}) {}

  Result<bool> read(const std::string& boot, const Deliver& deliver) override {
    std::array<char, 4096> notices;
    while (::read(watch_.get(), notices.data(), notices.size()) > 0) {
    }
    boot_ = boot.empty() ? "unknown" : boot;
    stopped_ = false;
    auto named = LogFile::open(path_);
    const auto read = named ? follow(std::move(*named), deliver) : ride_out(named.error(), deliver);
    if (!read) return propagate(read);
    backlog_ = false;
    return check_shape(parser_, path_).map([&] { return !stopped_; });
  }

  int fd() const override { return watch_.get(); }
  Duration patience() const override {
    if (refilling_since_) return kRefill;
    const bool settled = watched_ && read_up_to_ != LogFile::Status() && !absent_since_ && !open_line_since_;
    return settled ? kUnnoticed : 1s;
  }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  std::string remedy() const override {
    return "Check the path given to --kernel-log, and that the agent may read it.";
  }

 private:
  Result<> ride_out(const Error& error, const Deliver& deliver) {
    watch();
    if (!absent_since_) absent_since_ = os::now().uptime;
    if (file_ && file_->tail_at(position_)) std::ignore = read_file(*file_, {}, false, deliver);
    if (file_ && os::now().uptime - *absent_since_ < kRotationGap) return {};
    return tl::unexpected(error);
  }

  Result<> follow(LogFile named, const Deliver& deliver) {
    absent_since_.reset();
    const LogFile::Status status = named.status();
    const bool new_inode = status.inode != position_.inode;
    if (!file_ || new_inode) watch();
    if (status == read_up_to_ && position_.boot == boot_ && !open_line_since_) return {};
    read_up_to_ = {};

    const bool continues = named.tail_at(position_).has_value();
    resumed_ = continues && position_.offset > 0;
    if (position_.inode != 0 && (new_inode || !continues) && !leave_old_file(named, continues, deliver)) return {};
    refilling_since_.reset();
    position_.inode = status.inode;
    file_ = std::move(named);
    const bool abandoned =
        open_line_since_ && status.size == open_line_size_ && os::now().uptime - *open_line_since_ >= kAbandoned;
    auto read = read_file(*file_, find_boots(*file_), abandoned, deliver);
    if (!read) return fail("cannot read {}: {}", sanitize(path_), read.error().message);
    if (stopped_) return {};
    position_.boot = boot_;
    read_up_to_ = status;
    if (judge_open_line(lines_.rest()) != OpenLine::kWhole) {
      open_line_since_.reset();
    } else if (!open_line_since_ || status.size != open_line_size_) {
      open_line_since_ = os::now().uptime;
      open_line_size_ = status.size;
    }
    return {};
  }

  // The path no longer leads to the text that was being read. Reads the rest of that, wherever rotation has
  // put it, and tells whether it is time to go on with `named`.
  bool leave_old_file(const LogFile& named, bool continues, const Deliver& deliver) {
    const LogFile::Status status = named.status();
    const bool new_inode = status.inode != position_.inode;
    const bool old_is_open = file_ && new_inode && file_->tail_at(position_) && !(continues && file_->status().deleted);
    if (!old_is_open) file_ = find_rotated(path_, position_);
    // A file that took the old one's place with the same text is the same log.
    if (continues && (!file_ || file_->status().inode != position_.inode)) return true;
    if (!file_ && may_be_refilled(status)) return false;
    if (file_) {
      resumed_ = true;
      const bool later_boot = position_.boot != boot_ && !boots_from(named, 0).starts.empty();
      const auto read_rest = [&](const LogFile& file, bool to_the_end) {
        Boots boots = find_boots(file);
        boots.all_earlier = boots.all_earlier || later_boot;
        std::ignore = read_file(file, boots, to_the_end, deliver);  // its trouble must not hide the new file
      };
      const auto between = rotated_since(path_, *file_);
      // The writer keeps to the renamed file until it is told to reopen.
      const bool still_written = new_inode && status.size == 0 && between.empty();
      read_rest(*file_, !still_written);
      if (still_written) return false;
      for (const LogFile& file : between) {
        if (stopped_) break;
        start_file(file);
        read_rest(file, true);
      }
    }
    if (!stopped_) start_file(named);
    return !stopped_;
  }

  void start_file(const LogFile& file) {
    position_ = {
        .source = "file", .boot = position_.boot, .inode = file.status().inode, .generation = position_.generation + 1};
  }

  // "dmesg > file" empties the file and writes the same log again, which must not be read as new.
  bool may_be_refilled(const LogFile::Status& status) {
    if (position_.offset < LogFile::kTailSize || status.size >= position_.offset) return false;
    if (status.size == 0) return true;
    if (!refilling_since_) refilling_since_ = os::now().uptime;
    stopped_ = os::now().uptime - *refilling_since_ < kRefill;
    return stopped_;
  }

  void watch() {
    if (watch_) {
      ::inotify_add_watch(watch_.get(), os::parent_of(path_).c_str(), IN_CREATE | IN_MOVED_TO);
      watched_ = ::inotify_add_watch(watch_.get(), path_.c_str(), IN_MODIFY | IN_MOVE_SELF) >= 0;
    }
  }

  // What is appended while this boot's agent follows the file cannot be from an earlier boot.
  Boots find_boots(const LogFile& file) {
    if (position_.boot == boot_ && position_.offset > 0) return {};
    Boots boots = boots_from(file, position_.offset);
    // The agent can start before syslog has written the first line of the new boot.
    const Moment now = os::now();
    const bool untouched = Time(Duration(file.status().modified_ns / 1000000)) < now.wall - now.uptime;
    boots.all_earlier = untouched && boots.starts.empty() && !position_.boot.empty() && position_.boot != boot_;
    return boots;
  }

  Boots boots_from(const LogFile& file, uint64_t offset) {
    Boots boots;
    BootMarkers markers;
    lines_.clear();
    std::ignore = file.read_from(offset, [&](archive::Stream& text) {
      return lines_.read(text, [&](std::string_view block) {
        for (const std::string_view line : split(block, "\n")) {
          if (markers.starts_boot(line))
            boots.starts.push_back(offset + static_cast<size_t>(line.data() - block.data()));
        }
        offset += block.size();
        return true;
      });
    });
    boots.last_uptime_us = markers.uptime_us();
    return boots;
  }

  // The name of the boot that `offset` lies in. Up to the first marker it is the one that reading stopped in.
  std::string boot_at(uint64_t offset, const Boots& boots, const std::string& first) const {
    if (!boots.is_earlier(offset)) return boot_;
    const auto next = std::ranges::upper_bound(boots.starts, offset);
    if (next == boots.starts.begin() && !first.empty()) return first;
    return fmt::format("log:{}:{}", position_.generation, next == boots.starts.begin() ? 0 : *std::prev(next));
  }

  Moment time_of(const Prefix& prefix, const Boots& boots, bool earlier, Moment now) const {
    if (!backlog_) return now;
    Duration age{};
    if (const auto time = likely_time(prefix.date, now.wall)) {
      age = now.wall - *time;
    } else if (!earlier && prefix.uptime_us && boots.last_uptime_us > prefix.uptime_us) {
      age = Duration((*boots.last_uptime_us - *prefix.uptime_us) / 1000);
    }
    return now + -std::max(age, 0ms);
  }

  Result<> read_file(const LogFile& file, const Boots& boots, bool take_open_line, const Deliver& deliver) {
    std::string tail = file.tail_at(position_).value_or("");
    const std::string first_boot = position_.boot == boot_ ? "" : position_.boot;
    const uint64_t file_hash = stable_hash(fmt::format("{}/{}/", position_.inode, position_.generation));
    Batch batch;
    const auto flush = [&] {
      batch.position = position_;
      stopped_ = (!batch.events.empty() && !deliver(std::exchange(batch, {}))) || stopped_;
    };
    std::optional<std::string> not_text;
    // Rotation by copy can fall between any two reads. What came then is from the middle of the new text.
    const auto overtaken = [&] { return stopped_ = stopped_ || file.was_emptied(position_); };
    const auto take = [&](std::string_view block) {
      if (overtaken()) return false;
      const Moment now = os::now();
      parser_.parse(block, [&](KernelEvent& event, const Place& place) {
        const uint64_t offset = position_.offset + place.offset;
        const bool earlier = boots.is_earlier(offset);
        if (earlier) event.earlier_boot = boot_at(offset, boots, first_boot);
        event.at = time_of(place.prefix, boots, earlier, now);
        event.backlog = backlog_;
        event.reread = backlog_ && !resumed_;
        event.origin = origin_of(file_hash, offset, place.part);
        batch.add(event);
      });
      if (position_.offset == 0) {
        TextCheck check;
        check.look_at(block);
        if (check.known_binary() || (batch.events.empty() && check.binary())) not_text = check.problem();
        if (not_text) return false;
      }
      tail += block.substr(block.size() - std::min(block.size(), LogFile::kTailSize));
      tail.erase(0, tail.size() - std::min(tail.size(), LogFile::kTailSize));
      position_.offset += block.size();
      position_.tail_hash = stable_hash(tail);
      position_.boot = boot_at(position_.offset, boots, first_boot);
      if (!batch.has_room_in_storm()) flush();
      return !stopped_;
    };
    lines_.clear();
    auto read = file.read_from(position_.offset, [&](archive::Stream& text) { return lines_.read(text, take); });
    if (not_text) return fail("{}", *not_text);
    if (!overtaken() && take_open_line && !lines_.rest().empty()) {
      take(lines_.rest());
      lines_.clear();
    }
    flush();
    return read;
  }

  std::string path_;
  LogPosition position_;
  std::string boot_;
  std::optional<LogFile> file_;
  LogFile::Status read_up_to_;
  os::Fd watch_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};  // without it, patience() is the delay
  LineReader lines_;
  Parser parser_;
  std::optional<Duration> absent_since_;
  std::optional<Duration> refilling_since_;
  std::optional<Duration> open_line_since_;  // a fault without its newline has stood at the end since then
  uint64_t open_line_size_ = 0;
  bool watched_ = false;
  bool backlog_ = true;
  bool resumed_ = false;  // the text at the stored position was found, so what follows it is new
  bool stopped_ = false;
};

}  // namespace

std::unique_ptr<Source> make_file_source(const std::string& path, const LogPosition& from) {
  return std::make_unique<FileSource>(path, from);
}

}  // namespace gpuwitness::kernel_log
