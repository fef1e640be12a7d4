// JSON text to values, in time and memory that grow only with the text. The library's own builder is quadratic both in
// the keys of an object and, given a callback to limit the depth, in the objects of a list.
#include <algorithm>

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness {
namespace {

constexpr size_t kMaxJsonDepth = 64;
constexpr size_t kFewKeys = 32;

using Members = std::vector<std::pair<std::string, Json>>;

// Moves the last value of each repeated key to that key's first member, and marks the other members as repeats. It
// sorts, because a hash table of this size would miss the cache at every key.
std::vector<bool> merge_repeats(Members& members) {
  std::vector<std::pair<size_t, size_t>> order;  // each key's hash and index
  order.reserve(members.size());
  for (const auto& [key, value] : members) order.emplace_back(std::hash<std::string>()(key), order.size());
  const auto by_key = [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : members[a.second].first < members[b.second].first;
  };
  std::ranges::stable_sort(order, by_key);
  std::vector<bool> repeats(members.size());
  for (size_t first = 0, next = 1; next < order.size(); ++next) {
    if (by_key(order[first], order[next])) {
      first = next;
    } else {
      members[order[first].second].second = std::move(members[order[next].second].second);
      repeats[order[next].second] = true;
    }
  }
  return repeats;
}

// If a key is given twice, its last value counts.
Json object_of(Members& members) {
  Json json = Json::object();
  auto& object = json.get_ref<Json::object_t&>();
  object.reserve(members.size());
  if (members.size() <= kFewKeys) {
    for (auto& [key, value] : members) object[key] = std::move(value);
    return json;
  }
  const std::vector<bool> repeats = merge_repeats(members);
  for (size_t i = 0; i < members.size(); ++i) {
    if (!repeats[i]) object.emplace_back(std::move(members[i]));
  }
  return json;
}

class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(size_t max_values) : max_values_(max_values) {}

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
    result = fail("not JSON: {}", to_string(error));
    return false;
  }

  Result<Json> result;

 private:
  // An array or object whose end has not been read.
  struct Open {
    Json list;  // null in an object
    Members members;
  };

  bool enter(Json list) {
    if (open_.size() == kMaxJsonDepth) result = fail("the JSON is nested more than {} deep", kMaxJsonDepth);
    open_.push_back({std::move(list)});
    return result.has_value();
  }

  bool leave(Json value) {
    open_.pop_back();
    return add(std::move(value));
  }

  bool add(Json value) {
    ++values_;
    if (values_ > max_values_) {
      result = fail("the JSON has more than {} values", max_values_);
    } else if (open_.empty()) {
      *result = std::move(value);
    } else if (open_.back().list.is_array()) {
      open_.back().list.push_back(std::move(value));
    } else {
      open_.back().members.back().second = std::move(value);
    }
    return result.has_value();
  }

  const size_t max_values_;
  size_t values_ = 0;
  std::vector<Open> open_;
};

}  // namespace

std::string to_string(const std::exception& error) {
  const std::string_view what = error.what();
  return sanitize(what.starts_with('[') ? after(what, "] ") : what, 200);
}

Result<Json> parse_json(std::string_view text, size_t max_values) {
  JsonBuilder builder(max_values);
  Json::sax_parse(text, &builder);
  return std::move(builder.result);
}

}  // namespace gpuwitness
