#include "platform/archive/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <utf8.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/text.h"
#include "platform/archive/text_stream.h"
#include "platform/os/files.h"

namespace gpuwitness::archive {
namespace {

constexpr int kMaxLayers = 6;
constexpr uint64_t kMaxMembers = 100000;
// Real logs shrink to between a tenth and a hundredth. Up to kHarmlessBytes, any ratio is accepted.
constexpr uint64_t kHarmlessBytes = 1 << 30;
constexpr uint64_t kMaxRatio = 1000;
constexpr size_t kInputSize = 65536;

enum class Packing : uint8_t { kNone, kGzip, kXz, kZstd, kBzip2, kTar, kZip };

bool has_members(Packing packing) { return packing == Packing::kTar || packing == Packing::kZip; }

Packing packing_of(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return Packing::kGzip;
  if (start.starts_with("\xfd"
                        "7zXZ"))
    return Packing::kXz;
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) return Packing::kZstd;
  if (start.starts_with("BZh") && start.size() > 3 && is_digit(start[3])) return Packing::kBzip2;
  if (start.starts_with("PK\x03\x04")) return Packing::kZip;
  if (start.size() >= kSignatureSize && start.substr(257, 5) == "ustar" && contains(start, {"\0", 1})) {
    return Packing::kTar;
  }
  return Packing::kNone;
}

// Uses zlib, because libarchive does not notice a wrong gzip checksum.
class GzipStream : public Stream {
 public:
  explicit GzipStream(Stream& source) : source_(source) { inflateInit2(&zlib_, 16 + MAX_WBITS); }
  ~GzipStream() override { inflateEnd(&zlib_); }

  Result<size_t> read(std::span<char> buffer) override {
    zlib_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    zlib_.avail_out = static_cast<uInt>(buffer.size());
    while (zlib_.avail_out == buffer.size()) {
      if (state_ == State::kDamaged)
        return fail("damaged gzip data ({})", zlib_.msg != nullptr ? zlib_.msg : "cannot unpack");
      if (zlib_.avail_in == 0 && state_ != State::kOutputPending) {
        auto size = source_.read(input_);
        if (size && *size == 0 && state_ == State::kInMember) return fail("the gzip data is cut off");
        if (!size || *size == 0) return size;
        zlib_.next_in = reinterpret_cast<Bytef*>(input_.data());
        zlib_.avail_in = static_cast<uInt>(*size);
      }
      inflate_some();
    }
    return buffer.size() - zlib_.avail_out;
  }

 private:
  // A gzip file is a series of members, each compressed on its own.
  enum class State : uint8_t {
    kBetweenMembers,
    kInMember,
    kOutputPending,  // in a member, and zlib may have more output without any more input
    kDamaged,
  };

  void inflate_some() {
    if (state_ == State::kBetweenMembers) {
      for (; zlib_.avail_in > 0 && *zlib_.next_in == 0; --zlib_.avail_in) ++zlib_.next_in;  // padding
      if (zlib_.avail_in == 0) return;
      inflateReset(&zlib_);
    }
    const int status = inflate(&zlib_, Z_NO_FLUSH);
    if (status == Z_STREAM_END) {
      state_ = State::kBetweenMembers;
    } else if (status == Z_OK || status == Z_BUF_ERROR) {
      state_ = zlib_.avail_out == 0 ? State::kOutputPending : State::kInMember;
    } else {
      state_ = State::kDamaged;
    }
  }

  Stream& source_;
  z_stream zlib_{};
  std::vector<char> input_ = std::vector<char>(kInputSize);
  State state_ = State::kBetweenMembers;
};

// One layer that libarchive undoes. It reads as the content of the current member.
class ArchiveStream : public Stream {
 public:
  ArchiveStream(Stream& source, Packing packing) : source_(source) {
    ::archive* reader = reader_.get();
    if (packing == Packing::kTar) {
      archive_read_support_format_tar(reader);
      archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1");
    } else if (packing == Packing::kZip) {
      archive_read_support_format_zip_streamable(reader);
    } else {
      archive_read_support_format_raw(reader);
      archive_read_support_format_empty(reader);
    }
    if (packing == Packing::kXz) archive_read_support_filter_xz(reader);
    if (packing == Packing::kZstd) archive_read_support_filter_zstd(reader);
    if (packing == Packing::kBzip2) archive_read_support_filter_bzip2(reader);
    // A file cut within its signature is not recognised, and would pass through as it is.
    opened_ = archive_read_open(reader, this, nullptr, refill, nullptr) == ARCHIVE_OK &&
              (has_members(packing) || archive_filter_count(reader) > 1);
  }

  // The name of the next regular file; nothing at the end.
  Result<std::optional<std::string>> next() {
    if (!opened_) return failure();
    while (true) {
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(reader_.get(), &entry);
      if (status == ARCHIVE_EOF) return std::nullopt;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return failure();
      const char* path = archive_entry_pathname(entry);
      if (archive_entry_filetype(entry) == AE_IFREG) return path != nullptr ? sanitize(path, 300) : "?";
    }
  }

  Result<size_t> read(std::span<char> buffer) override {
    const la_ssize_t size = archive_read_data(reader_.get(), buffer.data(), buffer.size());
    if (size == ARCHIVE_FATAL) is_broken_ = true;
    if (size < 0) return failure();
    return static_cast<size_t>(size);
  }

  // Whether no further member can be read.
  bool is_broken() const { return is_broken_; }

 private:
  static la_ssize_t refill(::archive* /*reader*/, void* data, const void** block) {
    auto& self = *static_cast<ArchiveStream*>(data);
    const auto size = self.source_.read(self.input_);
    if (!size) self.source_error_ = size.error();
    *block = self.input_.data();
    return size ? static_cast<la_ssize_t>(*size) : -1;
  }

  tl::unexpected<Error> failure() {
    if (source_error_) return tl::unexpected(*source_error_);
    // libarchive crashes if it is asked this about a file whose format it has not recognised.
    if (opened_ && archive_read_has_encrypted_entries(reader_.get()) > 0)
      return fail("it has a password; unpack it first");
    const char* reason = archive_error_string(reader_.get());
    return fail("the archive is cut off or damaged ({})", sanitize(reason != nullptr ? reason : "cannot unpack"));
  }

  Stream& source_;
  std::vector<char> input_ = std::vector<char>(kInputSize);
  std::optional<Error> source_error_;
  std::unique_ptr<::archive, int (*)(::archive*)> reader_{archive_read_new(), archive_read_free};
  bool opened_ = false;
  bool is_broken_ = false;
};

struct Totals {
  uint64_t stored = 0;
  uint64_t unpacked = 0;  // of all layers
  uint64_t members = 0;

  bool is_bomb() const { return unpacked > std::max(kHarmlessBytes, stored * kMaxRatio); }
};

// Adds the bytes that pass to `count`, which is a field of `totals`, and fails on a decompression bomb.
class MeteredStream : public Stream {
 public:
  MeteredStream(Stream& source, uint64_t& count, const Totals& totals)
      : source_(source), count_(count), totals_(totals) {}

  Result<size_t> read(std::span<char> buffer) override {
    if (totals_.is_bomb())
      return fail("it unpacks to more than {} times its size; unpack it first if it is a log", kMaxRatio);
    auto size = source_.read(buffer);
    count_ += size.value_or(0);
    return size;
  }

 private:
  Stream& source_;
  uint64_t& count_;
  const Totals& totals_;
};

std::string nested_name(const std::string& archive, const std::string& path) {
  return archive.empty() ? path : archive + ":" + path;
}

Result<> unpack_layer(Stream& source, const std::string& member, int layers, Totals& totals, const MemberVisitor& visit,
                      const DamageVisitor& on_damage) {
  if (layers > kMaxLayers) return fail("it is packed more than {} times over", kMaxLayers);
  MeteredStream metered(source, layers == 0 ? totals.stored : totals.unpacked, totals);
  PeekedStream stream(metered, kSignatureSize);
  const Packing packing = packing_of(stream.start());
  if (packing == Packing::kNone) {
    TextStream text(stream);
    return visit(member, text);
  }
  if (packing == Packing::kGzip) {
    GzipStream inner(stream);
    return unpack_layer(inner, member, layers + 1, totals, visit, on_damage);
  }
  ArchiveStream inner(stream, packing);
  while (true) {
    const auto next = inner.next();
    if (!next) return propagate(next);
    const auto& path = *next;
    if (!path) return {};
    ++totals.members;
    if (totals.members > kMaxMembers) return fail("it holds more than {} files; unpack it first", kMaxMembers);
    const std::string name = has_members(packing) ? nested_name(member, *path) : member;
    auto visited = unpack_layer(inner, name, layers + 1, totals, visit, on_damage);
    if (visited) continue;
    if (!on_damage || !has_members(packing) || inner.is_broken() || totals.is_bomb()) return visited;
    on_damage(name, visited.error());
  }
}

Result<> check_is_utf8_text(std::string_view text) {
  const auto first_invalid = static_cast<size_t>(utf8::find_invalid(text.begin(), text.end()) - text.begin());
  const std::string_view good = text.substr(0, std::min(first_invalid, text.find('\0')));
  if (good.size() == text.size()) return {};
  return fail(ErrorCode::kUndecodable, "line {} is not UTF-8 text; save the file as UTF-8",
              std::ranges::count(good, '\n') + 1);
}

}  // namespace

Result<> unpack(Stream& source, const MemberVisitor& visit, const DamageVisitor& on_damage) {
  Totals totals;
  return unpack_layer(source, "", 0, totals, visit, on_damage);
}

bool is_packed(std::string_view start) {
  return packing_of(start) != Packing::kNone || text_format(start).encoding != Encoding::kUtf8;
}

Result<std::string> read_text_file(const std::string& path, size_t limit) {
  const auto fd = os::open_for_reading(path);
  if (!fd) return propagate(fd);
  FdStream file(fd->get());
  std::string text;
  auto read = unpack(file, [&](const std::string&, Stream& content) -> Result<> {
    std::vector<char> buffer(kInputSize);
    while (text.size() <= limit) {
      const auto size = content.read(buffer);
      if (!size) return propagate(size);
      if (*size == 0) return {};
      text.append(buffer.data(), *size);
    }
    return fail("it is larger than {} KiB", limit >> 10);
  });
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  if (read) read = check_is_utf8_text(text);
  if (!read) return fail(read.error().code, "cannot read {}: {}", sanitize(path), read.error().message);
  return text;
}

}  // namespace gpuwitness::archive
