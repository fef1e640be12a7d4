#include "sources/gpu/recording.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

constexpr size_t kMaxFrameBytes = 16 << 20;
constexpr size_t kMaxAddresses = 256;

// A file's text is as untrusted as a log's.
void sanitize_frame(Frame& frame) {
  for (std::string* text : {&frame.boot, &frame.problem}) *text = sanitize(*text);
  for (GpuSnapshot& gpu : frame.gpus) {
    for (std::string* text : {&gpu.uuid, &gpu.model, &gpu.serial, &gpu.problem}) *text = sanitize(*text);
    for (Process& process : gpu.processes) process.name = sanitize(process.name);
    for (Reading& reading : gpu.readings.all) reading.reason = sanitize(reading.reason);
  }
}

Result<Frame> parse_frame(std::string_view text) {
  auto frame = from_json_text<Frame>(text);
  if (!frame) return frame;
  if (frame->format != Frame().format) {
    return fail("it has format {}, and this release knows only {}; use a newer gpuwitness", frame->format,
                Frame().format);
  }
  if (frame->at == Time() || !contains(text, R"("gpus")"))
    return fail("this is no snapshot: it needs \"at\" and \"gpus\", in lower case");
  std::set<Pci> addresses;
  for (const GpuSnapshot& gpu : frame->gpus) {
    if (addresses.contains(gpu.pci)) return fail("it lists {} twice; each GPU needs its own \"pci\"", gpu.pci.text());
    addresses.insert(gpu.pci);
  }
  sanitize_frame(*frame);
  return frame;
}

// Finds the end of a JSON object, one character at a time.
class BraceCounter {
 public:
  bool is_inside_object() const { return depth_ > 0; }

  void advance(char c) {
    switch (place_) {
      case Place::kOutsideString:
        if (c == '"') place_ = Place::kInString;
        if (c == '{') ++depth_;
        if (c == '}') --depth_;
        break;
      // A string cannot span lines, so a line's end also ends one that was cut off.
      case Place::kInString:
        if (c == '\\') place_ = Place::kAfterBackslash;
        if (c == '"' || c == '\n') place_ = Place::kOutsideString;
        break;
      case Place::kAfterBackslash:
        place_ = c == '\n' ? Place::kOutsideString : Place::kInString;
        break;
    }
  }

 private:
  enum class Place : uint8_t { kOutsideString, kInString, kAfterBackslash };

  Place place_ = Place::kOutsideString;
  int depth_ = 0;
};

// White space, and the zero bytes that a crash can leave.
bool may_separate_frames(char c) { return c == '\0' || contains(" \t\r\n", {&c, 1}); }

// Gathers text until its outermost brace closes, so that it does not matter how a snapshot is laid out.
class Splitter {
 public:
  explicit Splitter(const FrameSink& sink) : sink_(sink) {}

  // False once the sink wants no more.
  Result<bool> feed(std::string_view text) {
    for (const char c : text) {
      if (c == '\n') ++line_;
      if (!braces_.is_inside_object()) {
        if (may_separate_frames(c)) continue;
        first_line_ = line_;
        if (c != '{') return error("this is no snapshot; make one with gpuwitness snapshot or record");
      }
      if (pending_.size() > kMaxFrameBytes) return error("a snapshot may have 16 MiB");
      pending_ += c;
      braces_.advance(c);
      if (braces_.is_inside_object()) continue;
      auto wants_more = deliver_pending();
      if (!wants_more.value_or(false)) return wants_more;
    }
    return true;
  }

  Result<RecordingEnd> finish() const {
    if (contains(trim(pending_), "\n{")) return error("this snapshot is cut off, and others follow it");
    if (frames_ == 0) return fail("{}", pending_.empty() ? "it is empty" : "it is cut off in its first snapshot");
    return RecordingEnd{!pending_.empty()};
  }

 private:
  Result<bool> deliver_pending() {
    auto frame = parse_frame(pending_);
    pending_.clear();
    if (!frame) return error(frame.error().message);
    for (const GpuSnapshot& gpu : frame->gpus) addresses_.insert(gpu.pci);
    for (const BusDevice& device : frame->bus.value_or(std::vector<BusDevice>())) addresses_.insert(device.pci);
    if (addresses_.size() > kMaxAddresses)
      return error(fmt::format("a recording is of one node, and may name {} devices", kMaxAddresses));
    ++frames_;
    return sink_(std::move(*frame));
  }

  tl::unexpected<Error> error(std::string_view what) const { return fail("line {}: {}", first_line_, what); }

  const FrameSink& sink_;
  BraceCounter braces_;
  std::string pending_;      // the text of the current frame so far
  std::set<Pci> addresses_;  // in all frames
  size_t line_ = 1;
  size_t first_line_ = 1;  // of the current frame
  size_t frames_ = 0;
};

}  // namespace

Result<RecordingEnd> read_recording(const std::string& path, const FrameSink& sink) {
  const auto fd = os::open_for_reading(path);
  if (!fd) return propagate(fd);
  archive::FdStream file(fd->get());
  Splitter splitter(sink);
  const auto read = archive::unpack(file, [&](const std::string&, archive::Stream& text) -> Result<> {
    std::vector<char> buffer(65536);
    while (true) {
      const auto size = text.read(buffer);
      if (!size) return propagate(size);
      const auto wants_more = splitter.feed({buffer.data(), *size});
      if (!wants_more) return propagate(wants_more);
      if (*size == 0 || !*wants_more) return {};
    }
  });
  auto end = read.and_then([&] { return splitter.finish(); });
  if (!end) return fail("{}: {}", sanitize(path), end.error().message);
  return end;
}

}  // namespace gpuwitness::gpu
