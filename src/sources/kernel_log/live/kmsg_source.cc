// /dev/kmsg: one record per read, each with a sequence number that starts at 0 in every boot.
#include <fcntl.h>

#include <array>
#include <cerrno>
#include <span>
#include <utility>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/kernel_log/live/source.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kMaxRecordBytes = 8192;  // the kernel's limit; with a smaller buffer it skips the record
constexpr size_t kBatchSize = 256;

// As read(2). EPIPE only means that unread records were overwritten, and the next record's number says how many.
ssize_t read_record(const os::Fd& device, std::span<char> buffer) {
  while (true) {
    const ssize_t size = ::read(device.get(), buffer.data(), buffer.size());
    if (size >= 0 || errno != EPIPE) return size;
  }
}

class KmsgSource : public Source {
 public:
  KmsgSource(std::string path, const LogPosition& from)
      : path_(std::move(path)), position_(kernel_position("kmsg", from)) {
    if (position_.next_sequence == 0) already_read_until_us_ = position_.kernel_time_us;
    if (position_.next_sequence > 0 || position_.kernel_time_us > 0) phase_ = ReadPhase::kBacklogResumed;
  }

  Result<bool> read(const std::string& /*boot*/, const Deliver& deliver) override {
    if (!device_) {
      auto opened = os::open_for_reading(path_, O_NONBLOCK);
      if (!opened) return propagate(opened);
      device_ = std::move(*opened);
    }
    Batch batch;
    const auto flush = [&] {
      batch.position = position_;
      if (batch.events.empty() && batch.lost == 0) return true;
      return deliver(std::exchange(batch, {}));
    };
    std::array<char, kMaxRecordBytes> buffer;
    int error = 0;  // stays 0 if the device gives something that is not a record
    while (true) {
      const ssize_t size = read_record(device_, buffer);
      if (size < 0) error = errno;
      if (size <= 0) break;
      const bool is_record = parse_record({buffer.data(), static_cast<size_t>(size)}, batch);
      if (!is_record) break;
      if (batch.added() >= kBatchSize && !flush()) return false;
    }
    flush();
    if (error == EAGAIN) {
      phase_ = ReadPhase::kLive;
      return true;
    }
    device_.reset();
    return fail("cannot read {}: {}", sanitize(path_), error == 0 ? "it is not the kernel log" : os::error_text(error));
  }

  int fd() const override { return device_.get(); }
  Duration poll_interval() const override { return device_ ? 1min : 1s; }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  LogUnreadable::Source type() const override { return LogUnreadable::Source::kKmsg; }

 private:
  // Adds the events of one record to `batch`. Returns false if `record` lacks the header of /dev/kmsg.
  bool parse_record(std::string_view record, Batch& batch) {
    const Prefix prefix = parse_prefix(record);
    if (!prefix.sequence || !prefix.uptime_us) return false;
    const uint64_t sequence = *prefix.sequence;
    const uint64_t uptime_us = *prefix.uptime_us;
    if (sequence < position_.next_sequence) return true;
    const bool already_read = already_read_until_us_ > 0 && uptime_us <= already_read_until_us_;
    if (!already_read) batch.lost += sequence - position_.next_sequence;
    position_.next_sequence = sequence + 1;
    if (already_read) return true;
    already_read_until_us_ = 0;
    position_.kernel_time_us = uptime_us;
    // The lines after the first are KEY=value pairs, not messages.
    parser_.parse(record.substr(0, before(record, "\n").size() + 1), [&](KernelEvent& event, const Place& place) {
      event.at = phase_ != ReadPhase::kLive ? moment_of(uptime_us, os::now()) : os::now();
      mark_phase(event, phase_);
      event.origin = stable_hash(fmt::format("{}/{}/{}", position_.boot, sequence, place.part));
      batch.add(event);
    });
    return true;
  }

  std::string path_;
  LogPosition position_;
  uint64_t already_read_until_us_ = 0;  // an earlier run read the journal up to this kernel time
  os::Fd device_;
  Parser parser_;
  ReadPhase phase_ = ReadPhase::kBacklogFromStart;
};

}  // namespace

std::unique_ptr<Source> make_kmsg_source(const std::string& path, const LogPosition& from) {
  return std::make_unique<KmsgSource>(path, from);
}

}  // namespace gpuwitness::kernel_log
