// JSON text to values, in time and memory that grow only with the text. The library's own builder is quadratic both in
// the keys of an object and, given a callback to limit the depth, in the objects of a list.
#include <unordered_map>

#include "core/json_codec.h"
#include "core/text.h"

namespace gpuwitness {
namespace {

constexpr size_t kDeepest = 64;
constexpr size_t kFewKeys = 32;

using Members = std::vector<std::pair<std::string, Json>>;

// Of a key that is given twice, the last value counts.
Json object_of(Members& members) {
  Json json = Json::object();
  auto& object = json.get_ref<Json::object_t&>();
  object.reserve(members.size());
  std::unordered_map<std::string_view, Json*> places;
  for (auto& [key, value] : members) {
    if (members.size() <= kFewKeys) {
      object[key] = std::move(value);
      continue;
    }
    Json*& place = places[key];
    if (place == nullptr) place = &object.emplace_back(key, Json()).second;
    *place = std::move(value);
  }
  return json;
}

class Builder final : public Json::json_sax_t {
 public:
  explicit Builder(size_t most_values) : most_values_(most_values) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  bool start_object(size_t /*size*/) override { return enter(Json()); }
  bool start_array(size_t /*size*/) override { return enter(Json::array()); }
  bool key(std::string& text) override {
    open_.back().members.emplace_back(text, Json());
    return true;
  }
  bool end_object() override { return leave(object_of(open_.back().members)); }
  bool end_array() override { return leave(std::move(open_.back().list)); }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    result = fail("not JSON: {}", in_words(error));
    return false;
  }

  Result<Json> result;

 private:
  struct Open {
    Json list;  // null in an object
    Members members;
  };

  bool enter(Json list) {
    if (open_.size() == kDeepest) result = fail("the JSON is nested more than {} deep", kDeepest);
    open_.push_back({std::move(list)});
    return result.has_value();
  }

  bool leave(Json value) {
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(Json value) {
    if (++values_ > most_values_) {
      result = fail("the JSON has more than {} values", most_values_);
    } else if (open_.empty()) {
      *result = std::move(value);
    } else if (open_.back().list.is_array()) {
      open_.back().list.push_back(std::move(value));
    } else {
      open_.back().members.back().second = std::move(value);
    }
    return result.has_value();
  }

  const size_t most_values_;
  size_t values_ = 0;
  std::vector<Open> open_;
};

}  // namespace

std::string in_words(const std::exception& error) {
  const std::string_view what = error.what();
  return printable(what.starts_with('[') ? after(what, "] ") : what, 200);
}

Result<Json> parse_json(std::string_view text, size_t most_values) {
  Builder builder(most_values);
  Json::sax_parse(text, &builder);
  return std::move(builder.result);
}

}  // namespace gpuwitness
