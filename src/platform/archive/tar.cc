#include "platform/archive/tar.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

namespace gpuwitness::archive {

Result<std::string> tar(const std::vector<Member>& members, Time at) {
  std::string bytes;
  const std::unique_ptr<::archive, int (*)(::archive*)> writer(archive_write_new(), archive_write_free);
  const auto append = [](::archive*, void* to, const void* data, size_t size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  bool good = archive_write_set_format_ustar(writer.get()) == ARCHIVE_OK &&
              archive_write_open(writer.get(), &bytes, nullptr, append, nullptr) == ARCHIVE_OK;
  for (const Member& member : members) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), member.path.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(member.content));
    archive_entry_set_mtime(entry.get(), at.time_since_epoch() / 1s, 0);
    good = good && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
           archive_write_data(writer.get(), member.content.data(), member.content.size()) == std::ssize(member.content);
  }
  if (!good || archive_write_close(writer.get()) != ARCHIVE_OK)
    return fail("cannot make the archive: {}", archive_error_string(writer.get()));
  return bytes;
}

}  // namespace gpuwitness::archive
