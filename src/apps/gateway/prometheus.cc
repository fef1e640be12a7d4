#include "apps/gateway/prometheus.h"

#include <algorithm>
#include <cmath>

#include "base/json_codec.h"
#include "base/text.h"
#include "outputs/http/incident_metrics.h"
#include "platform/net/http_client.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kTimeout = 3s;
constexpr Duration kMaxRoundTime = 8s;

// A host's name has at most 253 bytes. The argument of a reason can be a path or a notice's text.
size_t max_label_bytes(std::string_view label) { return label.starts_with(http::kArgumentLabelPrefix) ? 1024 : 253; }

}  // namespace

Result<std::vector<Sample>> read_vector(const net::HttpResponse& reply) {
  const auto json = parse_json(reply.body);
  if (reply.status != 200 || !json) return fail("it answered with status {}", reply.status);
  std::vector<Sample> samples;
  try {
    for (const Json& item : json->at("data").at("result")) {
      const std::string number = item.at("value").at(1).get<std::string>();
      Sample& sample = samples.emplace_back(Sample{.value = std::strtod(number.c_str(), nullptr)});
      for (const auto& [key, value] : item.at("metric").items())
        sample.labels[key] = sanitize(value.get<std::string>(), max_label_bytes(key));
    }
  } catch (const std::exception&) {
    return fail("its answer is no result of a query");
  }
  return samples;
}

std::string Sample::label(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (const auto found = labels.find(name); found != labels.end()) return found->second;
  }
  return "";
}

Time from_unix(double seconds) {
  return Time(Duration(seconds > 0 ? std::llround(std::min(seconds, 1e11) * 1000) : 0));
}

Result<std::vector<Sample>> ask(const net::Url& prometheus, const std::string& promql, Duration timeout) {
  net::Url url = prometheus;
  const std::string_view path = before(prometheus.target, "?");
  url.target =
      fmt::format("{}{}api/v1/query{}", path, path.ends_with('/') ? "" : "/", prometheus.target.substr(path.size()));
  auto samples = net::post(url, "application/x-www-form-urlencoded", "query=" + net::percent_encoded(promql), timeout)
                     .and_then(read_vector);
  if (os::logs_debug()) {
    os::log_debug("asked Prometheus for {}: {}", sanitize(promql, 1000),
                  samples ? counted(samples->size(), "sample") : samples.error().message);
  }
  return samples;
}

void Prometheus::start_round() {
  round_ = Round::kWorking;
  round_ends_ = os::now().uptime + kMaxRoundTime;
}

Result<std::vector<Sample>> Prometheus::query(const std::string& promql) {
  if (round_ == Round::kWorking && os::now().uptime > round_ends_) round_ = Round::kOutOfTime;
  if (round_ == Round::kWorking && !url_) round_ = Round::kFailed;
  if (failed()) return fail(ErrorCode::kUnavailable, "Prometheus is not asked in this round");
  auto samples = ask(*url_, promql, kTimeout);
  if (!samples) round_ = Round::kFailed;
  record_status(samples);
  return samples;
}

std::vector<Sample> Prometheus::query_details(const std::string& promql) {
  return query(promql).value_or(std::vector<Sample>());
}

void Prometheus::record_status(const Result<std::vector<Sample>>& answer) {
  const bool was_down = status_ == Status::kDown;
  status_ = answer ? Status::kUp : Status::kDown;
  if (!answer && !was_down)
    os::log("Prometheus does not answer, so cards are plain and no recovery is confirmed: {}", answer.error().message);
  if (answer && was_down) os::log("Prometheus answers again");
}

std::optional<bool> Prometheus::is_up() const {
  const Status status = status_;
  if (status == Status::kNotAsked) return std::nullopt;
  return status == Status::kUp;
}

std::string string_literal(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + "\"";
}

std::string regex_literal(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (contains(R"(\.+*?()|[]{}^$)", {&c, 1})) out += '\\';
    out += c;
  }
  return out;
}

}  // namespace gpuwitness::gateway
