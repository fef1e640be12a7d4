#pragma once

#include <functional>
#include <string>

#include "platform/archive/stream.h"

namespace gpuwitness::archive {

// `member` is the path inside an archive, and empty for a file that is no archive.
using MemberVisitor = std::function<Result<>(const std::string& member, Stream& content)>;

// Undoes gzip, xz, zstd, bzip2, tar and UTF-16, one inside another too, recognised by content.
// It stops at the visitor's first error.
Result<> unpack(Stream& source, const MemberVisitor& visit);

// Whether unpack() would change a file that starts with these `kSignatureSize` bytes.
constexpr size_t kSignatureSize = 512;
bool is_packed(std::string_view start);

// A file that a person saved, as UTF-8 without a byte order mark, with a newline in each line end.
Result<std::string> read_text_file(const std::string& path, size_t limit);

}  // namespace gpuwitness::archive
