#include "sources/kernel_log/live/file_boots.h"

#include "base/text.h"
#include "sources/kernel_log/saved/boots.h"

namespace gpuwitness::kernel_log {

FileBoots find_boot_markers(const LogFile& file, uint64_t offset, LineReader& lines) {
  FileBoots boots;
  BootMarkers markers;
  const auto search_block = [&](std::string_view block) {
    for (const std::string_view line : split(block, "\n")) {
      if (markers.starts_boot(line)) boots.starts.push_back(offset + static_cast<size_t>(line.data() - block.data()));
    }
    offset += block.size();
    return true;
  };
  lines.clear();
  // The caller reads the same text next, and then reports any error.
  std::ignore = file.read_from(offset, [&](archive::Stream& text) { return lines.read(text, search_block); });
  boots.last_uptime_us = markers.uptime_us();
  return boots;
}

}  // namespace gpuwitness::kernel_log
