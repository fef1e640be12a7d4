#include "apps/scan/read/json_export.h"

#include <algorithm>
#include <istream>
#include <ranges>

#include "base/json_codec.h"
#include "base/text.h"
#include "sources/kernel_log/parser/journal_entry.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxJsonValueBytes = 4 << 20;
constexpr size_t kMaxExportDepth = 64;
constexpr size_t kMaxKeyBytes = 100;

// A shipper may have put a whole record into the message of another.
void unwrap(ExportRecord& record) {
  const auto inner = record.message().starts_with(R"({")") ? parse_json(record.message(), 1000) : Json();
  if (!inner || !inner->is_object()) return;
  ExportRecord unwrapped;
  const Json fields = inner->flatten();
  for (const auto& [pointer, value] : fields.items()) {
    if (value.is_string()) unwrapped.set(lower(replace_all(pointer.substr(1), "/", ".")), value.get<std::string>());
  }
  unwrapped.inherit(record);
  if (unwrapped.has_message()) record = std::move(unwrapped);
}

}  // namespace

bool is_json_export(std::string_view start) {
  const auto entry = kernel_log::parse_journal_entry(before(start, "\n"));
  if (entry && !entry->date.empty()) return false;
  const size_t first_value = start.find_first_not_of("[{ \t\r\n\x1e");
  return first_value != std::string_view::npos && start[first_value] == '"' &&
         !trim(start.substr(0, first_value)).empty();
}

class JsonExport::Handler final : public Json::json_sax_t {
 public:
  Handler(JsonExport& reader, const Sink& sink) : reader_(reader), sink_(sink) {}

  bool null() override { return add(""); }
  bool boolean(bool /*value*/) override { return add(""); }
  bool number_integer(int64_t value) override { return add(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add(text); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return enter(Container::Type::kObject); }
  bool start_array(size_t /*size*/) override { return enter(Container::Type::kList); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& text) override {
    open_.back().key = lower(text.substr(0, kMaxKeyBytes));
    return true;
  }

  // What has been read of the damaged record may still show a fault.
  bool parse_error(size_t /*at*/, const std::string& token, const Json::exception& /*error*/) override {
    if (!open_.empty()) add(token.substr(token.starts_with('"') ? 1 : 0));
    while (!open_.empty()) leave();
    return false;
  }

 private:
  struct Container {
    enum class Type : uint8_t { kObject, kList };

    Type type;
    bool begins_record = false;
    std::string name;  // within its record
    std::string key;   // of an object's current member
    size_t values = 0;
  };

  // CloudWatch Logs Insights gives each field of a record as {"field": NAME, "value": VALUE}.
  struct Record {
    ExportRecord fields;
    std::string named_field;
  };

  std::string current_name() const {
    const Container& container = open_.back();
    if (container.type == Container::Type::kList) return container.name;
    return container.name.empty() ? container.key : container.name + "." + container.key;
  }

  bool enter(Container::Type type) {
    reader_.bytes_in_value_ = 0;
    const bool begins_record = open_.empty() || open_.back().type == Container::Type::kList;
    open_.push_back({type, begins_record, begins_record ? "" : current_name()});
    if (begins_record) records_.emplace_back();
    return open_.size() <= kMaxExportDepth;
  }

  bool add(const std::string& value) {
    reader_.bytes_in_value_ = 0;
    if (open_.empty()) return true;
    Container& container = open_.back();
    Record& record = records_.back();
    const std::string name = current_name();
    ++container.values;
    const bool is_list = container.type == Container::Type::kList;
    if (is_lokis_entry(container)) {
      record.fields.set(container.values == 1 ? "timestamp" : "line", value);
    } else if (is_list && (container.begins_record || container.values > 1)) {
      // A plain list of lines. Elasticsearch has lists of one value, which are read as that value.
      ExportRecord alone;
      alone.set(name, value);
      if (alone.has_message()) emit(std::move(alone));
    } else if (name == "field") {
      record.named_field = lower(value.substr(0, kMaxKeyBytes));
    } else if (name == "value" && !record.named_field.empty() && records_.size() > 1) {
      records_[records_.size() - 2].fields.set(record.named_field, value);
    } else {
      record.fields.set(name, value);
    }
    return true;
  }

  // A time and a line.
  bool is_lokis_entry(const Container& list) const {
    return list.type == Container::Type::kList && list.begins_record && open_.size() > 1 &&
           open_[open_.size() - 2].name.ends_with("values");
  }

  void emit(ExportRecord record) {
    for (const auto& group : std::views::reverse(records_)) record.inherit(group.fields);
    unwrap(record);
    sink_(record, reader_.line());
  }

  bool leave() {
    const bool ends_record = open_.back().begins_record;
    open_.pop_back();
    if (!ends_record) return true;
    ExportRecord record = std::move(records_.back().fields);
    records_.pop_back();
    if (record.has_message()) emit(std::move(record));
    return true;
  }

  JsonExport& reader_;
  const Sink& sink_;
  std::vector<Container> open_;
  std::vector<Record> records_;
};

uint64_t JsonExport::line() {
  if (counted_to_ != gptr()) {
    line_ += static_cast<uint64_t>(std::count(counted_to_, static_cast<const char*>(gptr()), '\n'));
    last_byte_ = gptr()[-1];
    counted_to_ = gptr();
  }
  return line_;
}

JsonExport::int_type JsonExport::underflow() {
  line();
  if (source_error_ || bytes_in_value_ > kMaxJsonValueBytes) return traits_type::eof();
  const auto size = source_.read(buffer_);
  if (!size) source_error_ = size.error();
  setg(buffer_.data(), buffer_.data(), buffer_.data() + size.value_or(0));
  counted_to_ = buffer_.data();
  bytes_in_value_ += size.value_or(0);
  return size.value_or(0) == 0 ? traits_type::eof() : traits_type::to_int_type(buffer_[0]);
}

// Returns whether another object follows. \x1e separates the documents of journalctl -o json-seq.
bool JsonExport::skip_to_document() {
  bytes_in_value_ = 0;
  while (sgetc() != traits_type::eof() && contains(" \t\r\n\x1e", std::string(1, static_cast<char>(sgetc())))) sbumpc();
  return sgetc() == '{';
}

Result<> JsonExport::read_records(const Sink& sink) {
  Result<> damage;
  std::istream text(this);
  skip_to_document();
  do {
    Handler handler(*this, sink);
    if (Json::sax_parse(text, &handler, Json::input_format_t::json, /*strict=*/false)) continue;
    if (damage) damage = fail("its JSON is cut off or damaged at line {}; export it again", line());
    // If it has a record on each line, the next line is whole again.
    const std::string_view rest(gptr(), egptr());
    const size_t end = gptr() > eback() && gptr()[-1] == '\n' ? 0 : rest.find('\n');
    if (end == std::string_view::npos || !trim(rest.substr(end, 4)).starts_with('{')) break;
    ExportRecord remainder;
    remainder.set("", rest.substr(0, end));
    if (remainder.has_message()) sink(remainder, line());
    gbump(static_cast<int>(end));
  } while (skip_to_document());
  return damage;
}

Result<size_t> JsonExport::read(std::span<char> buffer) {
  bytes_in_value_ = 0;
  if (sgetc() != traits_type::eof())
    return static_cast<size_t>(sgetn(buffer.data(), std::min(std::ssize(buffer), egptr() - gptr())));
  if (source_error_) return tl::unexpected(*source_error_);
  return 0;
}

}  // namespace gpuwitness::scan
