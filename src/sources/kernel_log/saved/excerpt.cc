#include "sources/kernel_log/saved/excerpt.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <deque>

#include "base/text.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"
#include "platform/os/subprocess.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kContextLines = 20;
constexpr size_t kMaxLines = 5000;    // from the start, and again from the end
constexpr size_t kRepeatsShown = 10;  // of one kind, code and address
constexpr size_t kMaxLineLength = 4096;

// A syslog holds other programs' lines too, and the kernel passes on command lines and audit records.
bool is_private(std::string_view line) {
  const Prefix prefix = parse_prefix(line);
  const bool from_kernel = prefix.uptime_us || contains(line.substr(0, prefix.size), "kernel") || prefix.size == 0;
  static const RE2 kProgram(R"re(^\s*[\w./()@-]+\[\d+\]: )re", RE2::Latin1);
  return prefix.injected || !from_kernel || RE2::PartialMatch(std::string(line.substr(prefix.size)), kProgram) ||
         contains(line, "ommand line") || contains(line, "audit");
}

// Keeps each event's line, and kContextLines lines before and after it.
class Excerpt {
 public:
  void add(std::string_view line) {
    const bool is_event = has_event_to_show(line);
    if (line.empty() || (!is_event && is_private(line))) return;
    recent_.emplace_back(line);
    if (is_event) lines_to_keep_ = kContextLines + 1;
    if (lines_to_keep_ > 0) {
      --lines_to_keep_;
      keep_recent();
    } else if (recent_.size() > kContextLines) {
      recent_.pop_front();
      dropped_lines_ = true;
    }
  }

  std::string text() const { return join({lines_.begin(), lines_.end()}, "\n") + "\n"; }

 private:
  bool has_event_to_show(std::string_view line) {
    bool show = false;
    parser_.parse(line, [&](KernelEvent& event, const Place&) {
      if (event.role == KernelEvent::Role::kDriverLoaded) repeats_.clear();
      if (show) return;
      size_t& repeats = repeats_[{event.kind, event.code, event.pci}];
      ++repeats;
      show = repeats <= kRepeatsShown;
    });
    return show;
  }

  void keep_recent() {
    if (dropped_lines_) keep("...");
    dropped_lines_ = false;
    for (const std::string& line : recent_) keep(sanitize(without_secrets(line), kMaxLineLength));
    recent_.clear();
  }

  // When there are too many lines, those in the middle make way.
  void keep(std::string line) {
    if (lines_.size() == 2 * kMaxLines) {
      lines_.erase(lines_.begin() + kMaxLines, lines_.begin() + kMaxLines * 3 / 2);
      lines_[kMaxLines] = "...";
    }
    lines_.push_back(std::move(line));
  }

  Parser parser_;
  std::map<EventKey, size_t> repeats_;
  std::deque<std::string> recent_;  // kept only if an event follows soon
  std::deque<std::string> lines_;
  size_t lines_to_keep_ = 0;    // after the latest event
  bool dropped_lines_ = false;  // since the last line that was kept
};

Result<> read_lines(archive::Stream& stream, Excerpt& excerpt) {
  std::array<char, 65536> buffer;
  std::string text;
  while (true) {
    const auto size = stream.read(buffer);
    if (!size) return propagate(size);
    text.append(buffer.data(), *size).append(*size == 0 ? "\n" : "");
    auto lines = split(text, "\n");
    const std::string partial_line(lines.back().substr(0, kMaxLineLength));
    lines.pop_back();
    for (const std::string_view line : lines) excerpt.add(line);
    if (*size == 0) return {};
    text = partial_line;
  }
}

// One read gives one record, and EPIPE says only that some were overwritten.
void read_device(const os::Fd& device, Excerpt& excerpt) {
  std::array<char, 8192> buffer;
  for (int records = 0; records < 1 << 20; ++records) {
    const ssize_t size = ::read(device.get(), buffer.data(), buffer.size());
    if (size > 0) excerpt.add(before({buffer.data(), static_cast<size_t>(size)}, "\n"));
    if (size == 0 || (size < 0 && errno != EPIPE)) return;
  }
}

}  // namespace

std::string without_secrets(std::string text) {
  static const RE2 kAssignment(
      R"re((?i)((?:passw(?:or)?d|secret|token|credential|authorization|[a-z_-]key)[\w-]*["']?[\s=:]+|(?:pwd?|key|auth)["']?\s*[=:]\s*|bearer\s+).+)re",
      RE2::Latin1);
  static const RE2 kUrl(R"re((\w+://)(?:[^\s/@"]+@)?([^\s/?"]+)[^\s"]*)re", RE2::Latin1);
  RE2::GlobalReplace(&text, kUrl, R"(\1\2)");
  RE2::GlobalReplace(&text, kAssignment, R"(\1[left out])");
  return text;
}

Result<std::string> excerpt(const std::string& source) {
  if (source == "none") return fail("the kernel log is turned off");
  Excerpt found;
  if (source == "journal") {
    const os::Output output = os::Subprocess().run(
        {"journal", {"journalctl", "-q", "-n", "20000", "-o", "short-iso", "_TRANSPORT=kernel"}}, 20s);
    if (output.out.empty()) return fail("journalctl gave nothing: {}", sanitize(trim(output.err), 200));
    for (const std::string_view line : split(output.out, "\n")) found.add(line);
    return found.text();
  }
  const auto file = os::open_for_reading(source, O_NONBLOCK);
  if (!file) return propagate(file);
  struct stat status{};
  ::fstat(file->get(), &status);
  if (S_ISCHR(status.st_mode)) {
    read_device(*file, found);
    return found.text();
  }
  if (!S_ISREG(status.st_mode))
    return fail("{} is no file, and reading it would take its lines from the agent", sanitize(source));
  archive::FdStream stream(file->get());
  return archive::unpack(stream,
                         [&](const std::string&, archive::Stream& content) { return read_lines(content, found); })
      .map([&] { return found.text(); });
}

}  // namespace gpuwitness::kernel_log
