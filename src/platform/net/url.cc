#include "platform/net/url.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::net {
namespace {

bool in_network(const std::string& host, std::string_view network) {
  in_addr address{};
  in_addr base{};
  const auto bits = parse_integer<uint8_t>(after(network, "/"));
  if (!bits || *bits > 32 || ::inet_pton(AF_INET, host.c_str(), &address) != 1 ||
      ::inet_pton(AF_INET, std::string(before(network, "/")).c_str(), &base) != 1) {
    return false;
  }
  return uint64_t{ntohl(address.s_addr ^ base.s_addr)} >> (32 - *bits) == 0;
}

// Whether one entry of NO_PROXY covers `address`.
bool is_exempt(const Address& address, std::string_view entry) {
  entry = trim(entry);
  if (entry == "*" || entry == address.text() || in_network(address.host, entry)) return true;
  consume(entry, "*");
  consume(entry, ".");
  return !entry.empty() && (address.host == entry || address.host.ends_with("." + std::string(entry)));
}

std::optional<std::string> environment_in_either_case(const std::string& variable) {
  const auto value = os::environment(variable);
  return value ? value : os::environment(lower(variable));
}

}  // namespace

Result<Url> parse_url(std::string_view text) {
  text = trim(text);
  if (std::ranges::any_of(text, [](char c) { return c <= ' ' || c > '~'; })) {
    return fail("the URL has a space or another character that needs percent-encoding");
  }
  const std::string scheme = lower(before(text, "://"));
  if (scheme != "http" && scheme != "https") return fail("the URL must start with https:// or http://");
  Url url{.tls = scheme == "https", .fragment = std::string(after(text, "#"))};
  text = before(after(text, "://"), "#");
  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(authority.size());
  url.target = (text.starts_with('/') ? "" : "/") + std::string(text);
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    url.credentials = percent_decoded(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }
  const bool has_port = contains(authority, ":") && !authority.ends_with(']');
  const char* default_port = url.tls ? ":443" : ":80";
  const auto address = parse_address(lower(authority) + (has_port ? "" : default_port));
  if (!address || address->host.empty() || address->port == 0) return fail("the URL has no valid host and port");
  url.address = *address;
  return url;
}

bool is_host_name(std::string_view text) {
  return !text.empty() && lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

std::string percent_encoded(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const bool plain = is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || contains("-._~", {&c, 1});
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return out;
}

std::string percent_decoded(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto byte = text[0] == '%' && text.size() >= 3 ? parse_integer<uint8_t>(text.substr(1, 2), 16) : std::nullopt;
    out += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return out;
}

std::string_view raw_query_value(std::string_view query, std::string_view key) {
  for (const std::string_view pair : split(query, "&")) {
    if (before(pair, "=") == key) return after(pair, "=");
  }
  return {};
}

std::string query_value(std::string_view query, std::string_view key) {
  std::string value(raw_query_value(query, key));
  std::ranges::replace(value, '+', ' ');
  return percent_decoded(value);
}

Result<std::optional<Url>> proxy_for(const Url& url) {
  const auto named = environment_in_either_case("HTTPS_PROXY");
  const std::string exempt = lower(environment_in_either_case("NO_PROXY").value_or(""));
  const auto exempts_url = [&](std::string_view entry) { return is_exempt(url.address, entry); };
  if (!url.tls || !named || std::ranges::any_of(split(exempt, ","), exempts_url)) return std::nullopt;
  auto proxy = parse_url(contains(*named, "://") ? *named : "http://" + *named);
  if (!proxy || proxy->tls) return fail("HTTPS_PROXY must have the form http://HOST:PORT");
  return std::move(*proxy);
}

}  // namespace gpuwitness::net
