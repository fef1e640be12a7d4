// /dev/kmsg: one record per read, each with a sequence number that starts at 0 in every boot.
#include <fcntl.h>

#include <array>
#include <cerrno>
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

class KmsgSource : public Source {
 public:
  KmsgSource(std::string path, const LogPosition& from)
      : path_(std::move(path)), position_(kernel_position("kmsg", from)) {
    if (position_.next_sequence == 0) read_elsewhere_until_ = position_.kernel_time_us;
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
      return (batch.events.empty() && batch.lost == 0) || deliver(std::exchange(batch, {}));
    };
    std::array<char, kMaxRecordBytes> buffer;
    ssize_t size = 0;
    // EPIPE says that the ring overtook us. The next record's number says by how much.
    while ((size = ::read(device_.get(), buffer.data(), buffer.size())) > 0 || (size < 0 && errno == EPIPE)) {
      if (size > 0 && !take_record({buffer.data(), static_cast<size_t>(size)}, batch)) break;
      if (batch.added() >= kBatchSize && !flush()) return false;
    }
    const int error = size < 0 ? errno : 0;
    flush();
    if (error == EAGAIN) {
      backlog_ = false;
      return true;
    }
    device_.reset();
    return fail("cannot read {}: {}", sanitize(path_), error == 0 ? "it is not the kernel log" : os::error_text(error));
  }

  int fd() const override { return device_.get(); }
  Duration patience() const override { return device_ ? 1min : 1s; }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  std::string remedy() const override {
    return "Grant CAP_SYSLOG (in a container, the device too), or read the journal with --kernel-log journal.";
  }

 private:
  bool take_record(std::string_view record, Batch& batch) {
    const Prefix prefix = parse_prefix(record);
    if (!prefix.sequence || !prefix.uptime_us) return false;
    const uint64_t sequence = *prefix.sequence;
    const uint64_t uptime_us = *prefix.uptime_us;
    if (sequence < position_.next_sequence) return true;
    const bool read_elsewhere = read_elsewhere_until_ > 0 && uptime_us <= read_elsewhere_until_;
    if (!read_elsewhere) batch.lost += sequence - position_.next_sequence;
    position_.next_sequence = sequence + 1;
    if (read_elsewhere) return true;
    read_elsewhere_until_ = 0;
    position_.kernel_time_us = uptime_us;
    // The lines after the first are KEY=value pairs, not messages.
    parser_.parse(record.substr(0, before(record, "\n").size() + 1), [&](KernelEvent& event, const Place& place) {
      event.at = backlog_ ? moment_of(uptime_us, os::now()) : os::now();
      event.backlog = backlog_;
      event.reread = backlog_ && !resumed_;
      event.origin = stable_hash(fmt::format("{}/{}/{}", position_.boot, sequence, place.part));
      batch.add(event);
    });
    return true;
  }

  std::string path_;
  LogPosition position_;
  uint64_t read_elsewhere_until_ = 0;
  os::Fd device_;
  Parser parser_;
  bool backlog_ = true;
  const bool resumed_ = position_.next_sequence > 0 || position_.kernel_time_us > 0;
};

}  // namespace

std::unique_ptr<Source> make_kmsg_source(const std::string& path, const LogPosition& from) {
  return std::make_unique<KmsgSource>(path, from);
}

}  // namespace gpuwitness::kernel_log
