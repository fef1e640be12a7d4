#include "apps/gateway/prometheus/client.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/text.h"
#include "platform/net/http_client.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::gateway {
namespace {

constexpr size_t kMaxCredentialBytes = 64 << 10;
constexpr size_t kQueriesAtOnce = 4;

Result<> add_credentials(const Prometheus& prometheus, net::Outgoing& outgoing) {
  if (!prometheus.token_file.empty()) {
    const auto token = os::read_secret(prometheus.token_file, kMaxCredentialBytes);
    if (!token) return propagate(token);
    if (token->empty() || !std::ranges::all_of(*token, [](char c) { return c > ' ' && c <= '~'; })) {
      return fail("{} must hold the token alone, on a single line: in ASCII, with no space and no \"Bearer\"",
                  sanitize(prometheus.token_file));
    }
    outgoing.headers.emplace_back("Authorization", "Bearer " + *token);
  }
  if (prometheus.headers_file.empty()) return {};
  const auto text = os::read_secret(prometheus.headers_file, kMaxCredentialBytes);
  if (!text) return propagate(text);
  const auto headers = parse_headers(*text);
  if (!headers) return fail("{}: {}", sanitize(prometheus.headers_file), headers.error().message);
  outgoing.headers.insert(outgoing.headers.end(), headers->begin(), headers->end());
  return {};
}

Result<net::Outgoing> request_to(const Prometheus& prometheus) {
  net::Outgoing outgoing{.method = "POST",
                         .url = prometheus.url,
                         .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                         .authorities = prometheus.ca_file,
                         .certificate = prometheus.cert_file,
                         .key = prometheus.key_file.empty() ? prometheus.cert_file : prometheus.key_file};
  const std::string& target = prometheus.url.target;
  const std::string_view path = before(target, "?");
  outgoing.url.target =
      fmt::format("{}{}api/v1/query{}", path, path.ends_with('/') ? "" : "/", target.substr(path.size()));
  return add_credentials(prometheus, outgoing).map([&] { return std::move(outgoing); });
}

// A server that refuses a credential may repeat it, and the fleet's page shows the server's words to anyone.
void hide_credentials(std::string& text, const net::Outgoing& outgoing) {
  constexpr size_t kMinSecretBytes = 6;
  std::vector<std::string> secrets = {std::string(after(outgoing.url.credentials, ":")),
                                      std::string(after(outgoing.url.target, "?"))};
  for (const auto& [header, value] : outgoing.headers) secrets.push_back(value.substr(value.rfind(' ') + 1));
  for (const std::string& secret : secrets) {
    if (secret.size() >= kMinSecretBytes) text = replace_all(text, secret, "***");
  }
}

}  // namespace

Result<std::vector<std::pair<std::string, std::string>>> parse_headers(std::string_view text) {
  constexpr std::string_view kOurs[] = {"host", "content-type", "content-length", "connection", "transfer-encoding"};
  std::vector<std::pair<std::string, std::string>> headers;
  int number = 0;
  for (const std::string_view raw_line : split(text, "\n")) {
    ++number;
    const std::string_view line = trim(raw_line);
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view header = trim(before(line, ":"));
    const std::string_view value = trim(after(line, ":"));
    const bool is_printable = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; });
    if (header.empty() || !net::is_host_name(header) || value.empty() || !is_printable)
      return fail("line {} is no header; write one on each line, in ASCII, such as X-Scope-OrgID: team-a", number);
    if (std::ranges::count(kOurs, lower(header)) > 0) return fail("line {}: {} cannot be set", number, header);
    headers.emplace_back(header, value);
  }
  if (headers.empty()) return fail("it holds no header; write one on each line, such as X-Scope-OrgID: team-a");
  return headers;
}

Result<> Prometheus::check() const {
  if (!token_file.empty() && !url.credentials.empty())
    return fail("give Prometheus a token or a password in its URL, and not both");
  if (cert_file.empty() && !key_file.empty()) return fail("--prometheus-key-file needs --prometheus-cert-file");
  if (!url.tls && !(ca_file + cert_file).empty()) return fail("certificates need an https address in --prometheus");
  return request_to(*this).and_then(net::check_tls_files);
}

Answer Prometheus::ask(const std::string& promql, Duration timeout, std::optional<Time> at) const {
  auto outgoing = request_to(*this);
  if (!outgoing) return Answer::failure(outgoing.error().message);
  outgoing->body = "query=" + net::percent_encoded(promql);
  if (at) outgoing->body += fmt::format("&time={:.3f}", seconds(at->time_since_epoch()));

  const Duration began = os::now().uptime;
  const auto reply = net::send(*outgoing, timeout);
  Answer answer = reply ? read_answer(*reply) : Answer::failure(reply.error().message);
  answer.timed_out = answer.failed() && os::now().uptime - began > timeout * 9 / 10;
  hide_credentials(answer.problem, *outgoing);
  if (os::logs_debug()) {
    os::log_debug("asked Prometheus for {}: {} in {} {}", sanitize(promql, 1000),
                  counted(answer.samples.size(), "sample"), format_duration(os::now().uptime - began), answer.problem);
  }
  return answer;
}

std::vector<Answer> Prometheus::ask_each(const std::vector<Query>& queries, Duration timeout) const {
  std::vector<Answer> answers(queries.size(), Answer::failure(""));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < queries.size(); i = next++) {
      answers[i] = ask(queries[i].promql, timeout, queries[i].at);
      if (answers[i].failed()) next = queries.size();
    }
  };
  std::vector<std::jthread> threads(std::min(kQueriesAtOnce, queries.size()));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  return answers;
}

Answer Prometheus::ask_all(const std::vector<Query>& queries, Duration timeout) const {
  Answer all;
  for (Answer& answer : ask_each(queries, timeout)) all.add(std::move(answer));
  return all;
}

}  // namespace gpuwitness::gateway
