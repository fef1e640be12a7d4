// The one place where the bytes of a saved file become text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "platform/archive/stream.h"

namespace gpuwitness::archive {

enum class Encoding : uint8_t {
  kUtf8,
  kUtf16LittleEndian,
  kUtf16BigEndian,
  kUnsupported,  // such as UTF-32, or UTF-16 without a byte order mark
};

struct TextFormat {
  Encoding encoding = Encoding::kUtf8;
  size_t mark_bytes = 0;  // the size of the byte order mark
};

// The format of a file that starts with these bytes. The byte order mark decides, and text without one is UTF-8.
TextFormat text_format(std::string_view start);

// Whether some of this UTF-8 text is in a wider encoding, as after PowerShell has appended to a file.
bool has_wide_text(std::string_view text);

// Reads `source` as UTF-8 without a byte order mark. It blocks when `source` does. Not thread-safe.
//
// UTF-8 passes through unchecked, because a kernel log can quote any bytes in a name. Invalid UTF-16 spoils only the
// rest of its line, and is reported at the end of the text. Both that error and an unsupported encoding have the code
// ErrorCode::kUndecodable.
class TextStream : public Stream {
 public:
  explicit TextStream(PeekedStream& source);
  Result<size_t> read(std::span<char> buffer) override;

 private:
  Result<size_t> read_utf16(std::span<char> buffer);
  void look_for_other_encoding(std::span<const char16_t> units);
  void decode_whole_characters();

  Stream& source_;
  Encoding encoding_;
  std::string undecoded_;  // the first bytes of a character whose rest has not been read
  std::string decoded_;
  size_t decoded_bytes_returned_ = 0;
  size_t misread_letters_in_a_row_ = 0;
  bool has_invalid_utf16_ = false;
};

}  // namespace gpuwitness::archive
