// A named pipe that something writes kernel lines into. It has no past, and so no position.
#include <fcntl.h>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/kernel_log/live/source.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {
namespace {

class PipeSource : public Source {
 public:
  explicit PipeSource(std::string path) : path_(std::move(path)) {}

  Result<bool> read(const std::string& /*boot*/, const Deliver& deliver) override {
    // Holding the writing end too keeps the pipe open between writers.
    if (!pipe_) pipe_ = os::Fd(::open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (!pipe_) return os::system_failure("read", path_);
    archive::FdStream stream(pipe_.get());
    const auto read = lines_.read(stream, [&](std::string_view block) {
      Batch batch;
      parser_.parse(block, [&](KernelEvent& event, const Place& place) {
        event.at = os::now();
        event.origin = stable_hash(fmt::format("{}/{}/{}", format_time(event.at.wall), place.line, place.part));
        batch.add(event);
      });
      return batch.events.empty() || deliver(std::move(batch));
    });
    if (!read) return fail("cannot read {}: {}", sanitize(path_), read.error().message);
    return check_lines_understood(parser_, path_).map([] { return true; });
  }

  int fd() const override { return pipe_.get(); }
  const LogPosition& position() const override { return position_; }
  uint64_t lines_read() const override { return parser_.newlines(); }
  LogUnreadable::Source type() const override { return LogUnreadable::Source::kPipe; }

 private:
  std::string path_;
  LogPosition position_;
  os::Fd pipe_;
  LineReader lines_;
  Parser parser_;
};

}  // namespace

std::unique_ptr<Source> make_pipe_source(const std::string& path) { return std::make_unique<PipeSource>(path); }

}  // namespace gpuwitness::kernel_log
