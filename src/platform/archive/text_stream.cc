#include "platform/archive/text_stream.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

#include "base/text.h"

namespace gpuwitness::archive {
namespace {

// Enough to tell one encoding from another, and fewer than any fault's line has.
constexpr size_t kTellingLetters = 24;

bool is_printable_ascii(int c) { return c >= ' ' && c <= '~'; }

// The runs of zero bytes that a crash leaves in a log have none.
size_t count_letters_between_zeros(std::string_view text) {
  size_t letters = 0;
  for (size_t i = 2; i < text.size(); ++i) {
    if (is_printable_ascii(text[i - 1]) && text[i - 2] == '\0' && text[i] == '\0') ++letters;
  }
  return letters;
}

// Text in a wider encoding is also valid UTF-8, in which no pattern matches. It must be refused, or a log full of
// faults would pass for healthy.
bool has_zeros_between_letters(std::string_view start) {
  const size_t letters = count_letters_between_zeros(start);
  return letters >= 3 && letters > start.size() / 6;
}

// The ASCII characters that this unit holds if its bytes are really UTF-8, or UTF-16 in the other byte order.
size_t count_misread_letters(char16_t unit) {
  constexpr int kBoxDrawing = 0x25;  // tables are full of these
  const int high = unit >> 8;
  const int low = unit & 0xff;
  if (!is_printable_ascii(high) || high == kBoxDrawing) return 0;
  if (low == 0) return 1;
  return is_printable_ascii(low) ? 2 : 0;
}

bool is_lead_surrogate(char16_t unit) { return (unit & 0xfc00) == 0xd800; }

}  // namespace

TextFormat text_format(std::string_view start) {
  constexpr std::string_view kUtf32Mark("\xff\xfe\0\0", 4);
  if (start.starts_with(kUtf32Mark)) return {Encoding::kUnsupported};
  if (start.starts_with("\xff\xfe")) return {Encoding::kUtf16LittleEndian, 2};
  if (start.starts_with("\xfe\xff")) return {Encoding::kUtf16BigEndian, 2};
  if (has_zeros_between_letters(start)) return {Encoding::kUnsupported};
  return {Encoding::kUtf8, start.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0};
}

bool has_wide_text(std::string_view text) {
  constexpr size_t kWindow = 128;
  for (size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0', zero + kWindow)) {
    if (count_letters_between_zeros(text.substr(zero, kWindow)) >= kTellingLetters) return true;
  }
  return false;
}

TextStream::TextStream(PeekedStream& source) : source_(source) {
  const TextFormat format = text_format(source.start());
  encoding_ = format.encoding;
  std::ignore = skip(source, format.mark_bytes);  // it cannot fail, as these bytes have been read already
}

Result<size_t> TextStream::read(std::span<char> buffer) {
  if (encoding_ == Encoding::kUtf8) return source_.read(buffer);
  if (encoding_ != Encoding::kUnsupported) return read_utf16(buffer);
  return fail(ErrorCode::kUndecodable,
              "it is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8, for example with "
              "iconv -f UTF-16LE -t UTF-8");
}

Result<size_t> TextStream::read_utf16(std::span<char> buffer) {
  while (decoded_bytes_returned_ == decoded_.size()) {
    std::array<char, 16384> bytes;
    const auto size = source_.read(bytes);
    if (!size) return propagate(size);
    if (*size == 0) {
      if (!has_invalid_utf16_ && undecoded_.empty()) return 0;
      return fail(
          ErrorCode::kUndecodable, "its UTF-16 text is {}; save it again as UTF-8",
          has_invalid_utf16_ ? "damaged, or mixed with another encoding" : "cut off in the middle of a character");
    }
    undecoded_.append(bytes.data(), *size);
    decode_whole_characters();
  }
  const size_t size = decoded_.copy(buffer.data(), buffer.size(), decoded_bytes_returned_);
  decoded_bytes_returned_ += size;
  return size;
}

// Text that was appended in another encoding decodes without an error, to nonsense in which no pattern matches.
void TextStream::look_for_other_encoding(std::span<const char16_t> units) {
  for (size_t i = 0; i < units.size(); ++i) {
    if (i > 0 && units[i] == units[i - 1]) continue;  // a row of dots or wide spaces
    const size_t letters = count_misread_letters(units[i]);
    misread_letters_in_a_row_ = letters == 0 ? 0 : misread_letters_in_a_row_ + letters;
    if (misread_letters_in_a_row_ >= kTellingLetters) has_invalid_utf16_ = true;
  }
}

// Replaces `decoded_` with the text of the whole characters in `undecoded_`, and removes their bytes from there.
void TextStream::decode_whole_characters() {
  const size_t high_byte = encoding_ == Encoding::kUtf16BigEndian ? 0 : 1;
  const auto byte_at = [&](size_t offset) { return static_cast<unsigned char>(undecoded_[offset]); };
  std::vector<char16_t> units(undecoded_.size() / 2);
  for (size_t i = 0; i < units.size(); ++i)
    units[i] = static_cast<char16_t>(byte_at(2 * i + high_byte) << 8 | byte_at(2 * i + 1 - high_byte));
  if (!units.empty() && is_lead_surrogate(units.back())) units.pop_back();
  undecoded_.erase(0, 2 * units.size());
  look_for_other_encoding(units);

  decoded_.clear();
  decoded_bytes_returned_ = 0;
  // The library stops at the first invalid character. It gets one line at a time, so that later faults are still found.
  for (auto line = units.begin(); line != units.end();) {
    const auto line_end = std::find(line + 1, units.end(), u'\n');
    try {
      utf8::utf16to8(line, line_end, std::back_inserter(decoded_));
    } catch (const utf8::exception&) {
      has_invalid_utf16_ = true;
    }
    line = line_end;
  }
}

}  // namespace gpuwitness::archive
