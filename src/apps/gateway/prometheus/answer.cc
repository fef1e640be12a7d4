#include "apps/gateway/prometheus/answer.h"

#include <algorithm>
#include <cmath>

#include "apps/gateway/prometheus/promql.h"
#include "base/json_codec.h"
#include "base/text.h"
#include "outputs/http/incident_metrics.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxProblemBytes = 400;
constexpr size_t kMaxAnswerValues = 4000000;  // more than fit an answer of 16 MiB

// A host's name has at most 253 bytes. The argument of a reason can be a path or a notice's text.
size_t max_label_bytes(std::string_view label) { return label.starts_with(http::kArgumentLabelPrefix) ? 1024 : 253; }

// A store gives its error in JSON, and a proxy before it in plain text or as a page.
std::string error_in(const net::HttpResponse& reply, const Json& json) {
  const Json error = json.is_object() ? json.value("error", Json()) : Json();
  const std::string text = error.is_string() ? error.get<std::string>() : std::string(trim(reply.body));
  if (text.empty() || text.starts_with('<')) return "";
  // VictoriaMetrics repeats the query first, and gives the cause last.
  const bool is_long = text.size() > kMaxProblemBytes;
  return ": " + (is_long ? "..." + sanitize(text.substr(text.size() - kMaxProblemBytes)) : sanitize(text));
}

// Thanos and Mimir warn of missing data, and VictoriaMetrics sets isPartial. A warning about the query itself, which
// Prometheus begins with "PromQL", leaves the data whole.
std::string missing_data_in(const Json& json) {
  for (const Json& warning : json.value("warnings", Json())) {
    const std::string text = warning.is_string() ? warning.get<std::string>() : dump_json(warning);
    if (!text.starts_with("PromQL ")) return "its answer is partial: " + sanitize(text, kMaxProblemBytes);
  }
  return json.value("isPartial", Json()) == true ? "its answer is partial" : "";
}

// VictoriaMetrics also lists the mark that ends a series, as NaN.
const Json& newest_point(const Json& points) {
  size_t count = points.size();
  while (count > 1 && points.at(count - 1).at(1) == "NaN") --count;
  return points.at(count - 1);
}

}  // namespace

Answer read_answer(const net::HttpResponse& reply) {
  const Json json = parse_json(reply.body, kMaxAnswerValues).value_or(Json());
  if (reply.status != 200) return Answer::failure(fmt::format("status {}{}", reply.status, error_in(reply, json)));
  Answer answer;
  try {
    if (json.value("status", "") == "error") return Answer::failure("it failed" + error_in(reply, json));
    for (const Json& item : json.at("data").at("result").get_ref<const Json::array_t&>()) {
      const Json& point = item.contains("values") ? newest_point(item.at("values")) : item.at("value");
      const auto& number = point.at(1).get_ref<const std::string&>();
      Sample& sample = answer.samples.emplace_back(
          Sample{.value = std::strtod(number.c_str(), nullptr), .at = from_unix(point.at(0).get<double>())});
      for (const auto& [key, value] : item.at("metric").get_ref<const Json::object_t&>())
        sample.labels[key] = sanitize(value.get_ref<const std::string&>(), max_label_bytes(key));
    }
    answer.problem = missing_data_in(json);
  } catch (const std::exception&) {
    return Answer::failure("its answer is no result of a query");
  }
  if (!answer.problem.empty()) answer.coverage = Coverage::kPartial;
  return answer;
}

void Answer::add(Answer other) {
  // A query that was not sent, because another had failed, has no problem of its own.
  if (other.coverage < coverage || (other.coverage == coverage && problem.empty())) {
    coverage = other.coverage;
    problem = std::move(other.problem);
  }
  timed_out = timed_out || other.timed_out;
  std::ranges::move(other.samples, std::back_inserter(samples));
}

std::string Sample::label(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (const auto found = labels.find(name); found != labels.end()) return found->second;
  }
  return "";
}

std::string Sample::metric() const { return label({kPartLabel, "__name__"}); }

// A scrape in Kubernetes can give dcgm-exporter's series a label "node" too.
std::string Sample::node() const {
  const std::string name = metric();
  const bool is_dcgms = name.starts_with("DCGM_") || !labels.contains("node");
  return is_dcgms ? label({"Hostname", "hostname"}) : label({"node"});
}

Time from_unix(double seconds) {
  return Time(Duration(seconds > 0 ? std::llround(std::min(seconds, 1e11) * 1000) : 0));
}

}  // namespace gpuwitness::gateway
