#include "apps/scan/read/journal_file.h"

#include <fcntl.h>

#include <thread>

#include "base/text.h"
#include "platform/os/child.h"
#include "platform/os/event.h"
#include "platform/os/files.h"

namespace gpuwitness::scan {
namespace {

constexpr Duration kMaxJournalSilence = 1min;
constexpr size_t kMaxComplaintBytes = 4096;
constexpr uint64_t kMaxJournalBytes = uint64_t{4} << 30;  // the most that journald writes to one file

// The output of a running journalctl.
class JournalOutput : public archive::Stream {
 public:
  explicit JournalOutput(os::Child& child) : child_(child), out_(child.out.get()) {}

  Result<size_t> read(std::span<char> buffer) override {
    while (true) {
      std::string more;
      os::drain(child_.err, more, kMaxComplaintBytes);
      if (complaint_.size() < kMaxComplaintBytes) complaint_ += more;
      auto size = out_.read(buffer);
      if (!size || *size > 0) return size;
      if (out_.ended()) return outcome().map([] { return size_t{0}; });
      if (!os::wait_for_input({child_.out.get(), child_.err.get()}, kMaxJournalSilence))
        return fail("journalctl hangs on this binary journal");
    }
  }

 private:
  // journalctl skips a damaged file with a warning, and still exits with 0.
  Result<> outcome() {
    for (Duration waited{}; !child_.status() && waited < kMaxJournalSilence; waited += 2ms)
      std::this_thread::sleep_for(2ms);
    os::drain(child_.err, complaint_, kMaxComplaintBytes);
    if (child_.status() == 0 && !contains(complaint_, "ignoring") && !contains(complaint_, "Failed")) return {};
    return fail(
        "journalctl cannot read this binary journal (\"{}\"); on its own host, save journalctl _TRANSPORT=kernel",
        sanitize(before(trim(complaint_), "\n"), 200));
  }

  os::Child& child_;
  archive::FdStream out_;
  std::string complaint_;
};

Result<> check_has_journalctl() {
  if (os::find_program("journalctl")) return {};
  return fail(
      "it is a binary journal, and journalctl is not installed here; where it is, save journalctl --file FILE "
      "_TRANSPORT=kernel");
}

Result<> copy_journal(archive::Stream& journal, int file) {
  std::vector<char> buffer(65536);
  for (uint64_t copied = 0; copied <= kMaxJournalBytes;) {
    const auto size = journal.read(buffer);
    if (!size) return propagate(size);
    if (*size == 0) return {};
    if (!os::write_all(file, {buffer.data(), *size})) return os::system_failure("copy", "the journal to $TMPDIR");
    copied += *size;
  }
  return fail("the binary journal is larger than 4 GiB; unpack it first");
}

}  // namespace

Result<> read_journal_file(const std::string& path, const JournalVisitor& visit) {
  if (auto checked = check_has_journalctl(); !checked) return checked;
  std::string pattern;  // --file takes one
  for (const char c : path) pattern += contains("\\*?[]{}", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  auto child = os::Child::start({"journalctl", "--no-pager", "--all", "--output=json", "--file=" + pattern,
                                 "_TRANSPORT=kernel", "+", "SYSLOG_IDENTIFIER=nv-fabricmanager"});
  if (!child) return propagate(child);
  JournalOutput output(*child);
  return visit(output);
}

Result<> read_journal_stream(archive::Stream& journal, const JournalVisitor& visit) {
  if (auto checked = check_has_journalctl(); !checked) return checked;
  constexpr std::string_view kSuffix = ".journal";
  std::string path = os::join_path(os::environment("TMPDIR").value_or("/tmp"), "gpuwitness-XXXXXX").append(kSuffix);
  const os::Fd file(::mkostemps(path.data(), kSuffix.size(), O_CLOEXEC));
  if (!file) return os::system_failure("create", path);
  auto read = copy_journal(journal, file.get()).and_then([&] { return read_journal_file(path, visit); });
  ::unlink(path.c_str());
  return read;
}

}  // namespace gpuwitness::scan
