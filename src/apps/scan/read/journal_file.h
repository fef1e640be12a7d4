// Reads systemd's binary journals, through journalctl.
#pragma once

#include <functional>
#include <string>

#include "platform/archive/stream.h"

namespace gpuwitness::scan {

// Is given the kernel's and the fabric manager's entries, as lines of JSON.
using JournalVisitor = std::function<Result<>(archive::Stream& entries)>;

// Both block until journalctl has ended, or has printed nothing for a minute. Any thread may call them.
Result<> read_journal_file(const std::string& path, const JournalVisitor& visit);
// For a journal that is not a file of its own. It is copied to $TMPDIR meanwhile.
Result<> read_journal_stream(archive::Stream& journal, const JournalVisitor& visit);

}  // namespace gpuwitness::scan
