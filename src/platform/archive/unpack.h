// Reads saved files, however they are compressed or archived. Every function may be called from any thread.
#pragma once

#include <functional>
#include <string>

#include "platform/archive/stream.h"

namespace gpuwitness::archive {

// `member` is the path inside an archive, and is empty for a file that is not an archive.
using MemberVisitor = std::function<Result<>(const std::string& member, Stream& content)>;

// Undoes gzip, xz, zstd, bzip2, tar and zip, which are recognised by content and may be nested. Calls `visit` with the
// text of each file, decoded by a TextStream, and stops at the first error that `visit` returns. Blocks when `source`
// does. With `on_damage`, an error inside one member goes there instead, and the archive's other members are still
// read.
using DamageVisitor = std::function<void(const std::string& member, const Error& error)>;
Result<> unpack(Stream& source, const MemberVisitor& visit, const DamageVisitor& on_damage = {});

// How many bytes from the start of a file are needed to recognise its format.
constexpr size_t kSignatureSize = 512;
// Whether a file that starts with these bytes is anything but plain UTF-8, so that only unpack() can read it.
bool is_packed(std::string_view start);

// Reads a small file that a person saved, such as a configuration or a policy. The result is valid UTF-8 without a
// byte order mark, and each line end has a newline. Blocks on the disk.
Result<std::string> read_text_file(const std::string& path, size_t limit);

}  // namespace gpuwitness::archive
