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
void make_printable(Frame& frame) {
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
    if (!addresses.insert(gpu.pci).second)
      return fail("it lists {} twice; each GPU needs its own \"pci\"", gpu.pci.text());
  }
  make_printable(*frame);
  return frame;
}

// Gathers text until its outermost brace closes, so that it does not matter how a snapshot is laid out.
class Splitter {
 public:
  explicit Splitter(const FrameSink& sink) : sink_(sink) {}

  // False if there is no need to go on.
  Result<bool> take(std::string_view text) {
    for (const char c : text) {
      if (c == '\n') ++line_;
      if (depth_ == 0 && (c == '\0' || contains(" \t\r\n", {&c, 1}))) continue;
      if (depth_ == 0) first_line_ = line_;
      if (depth_ == 0 && c != '{') return error("this is no snapshot; make one with gpuwitness snapshot or record");
      if (pending_.size() > kMaxFrameBytes) return error("a snapshot may have 16 MiB");
      pending_ += c;
      if (in_text_) {
        in_text_ = (escaped_ || c != '"') && c != '\n';
        escaped_ = !escaped_ && c == '\\';
        continue;
      }
      in_text_ = c == '"';
      depth_ += c == '{' ? 1 : c == '}' ? -1 : 0;
      if (depth_ > 0) continue;
      auto frame = parse_frame(std::exchange(pending_, {}));
      if (!frame) return error(frame.error().message);
      for (const GpuSnapshot& gpu : frame->gpus) addresses_.insert(gpu.pci);
      for (const BusDevice& device : frame->bus.value_or(std::vector<BusDevice>())) addresses_.insert(device.pci);
      if (addresses_.size() > kMaxAddresses)
        return error(fmt::format("a recording is of one node, and may name {} devices", kMaxAddresses));
      ++frames_;
      if (!sink_(std::move(*frame))) return false;
    }
    return true;
  }

  Result<RecordingEnd> finish() const {
    if (contains(trim(pending_), "\n{")) return error("this snapshot is cut off, and others follow it");
    if (frames_ == 0) return fail("{}", pending_.empty() ? "it is empty" : "it is cut off in its first snapshot");
    return RecordingEnd{!pending_.empty()};
  }

 private:
  tl::unexpected<Error> error(std::string_view what) const { return fail("line {}: {}", first_line_, what); }

  const FrameSink& sink_;
  std::string pending_;
  std::set<Pci> addresses_;
  size_t line_ = 1;
  size_t first_line_ = 1;
  size_t frames_ = 0;
  int depth_ = 0;
  bool in_text_ = false;
  bool escaped_ = false;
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
      const auto go_on = splitter.take({buffer.data(), *size});
      if (!go_on) return propagate(go_on);
      if (*size == 0 || !*go_on) return {};
    }
  });
  auto end = read.and_then([&] { return splitter.finish(); });
  if (!end) return fail("{}: {}", sanitize(path), end.error().message);
  return end;
}

}  // namespace gpuwitness::gpu
