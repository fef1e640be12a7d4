#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "platform/net/sockets.h"

namespace gpuwitness::net {

// All of it but the address may be a secret, and so no error repeats it.
struct Url {
  bool tls = false;
  Address address;
  std::string credentials;  // "user:password"
  std::string target;       // path and query, as given
  std::string fragment;
};

Result<Url> parse_url(std::string_view text);

// Letters, digits and ".-_" alone: it means nothing else in an address, a certificate or a command line.
bool is_host_name(std::string_view text);

std::string percent_encoded(std::string_view text);
std::string percent_decoded(std::string_view text);
// Decoded; empty if the query has no such key.
std::string query_value(std::string_view query, std::string_view key);

// The proxy for `url` by HTTPS_PROXY and NO_PROXY, in either case. Plain HTTP uses none.
Result<std::optional<Url>> proxy_for(const Url& url);

}  // namespace gpuwitness::net
