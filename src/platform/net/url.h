// Parses URLs and queries. Nothing here blocks, and any thread may call it.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "platform/net/sockets.h"

namespace gpuwitness::net {

// Every part but the address may be a secret, so no error message repeats those parts.
struct Url {
  bool tls = false;
  Address address;
  std::string credentials;  // "user:password"
  std::string target;       // path and query, as given
  std::string fragment;
};

Result<Url> parse_url(std::string_view text);

// Whether `text` has only letters, digits and ".-_", and so is safe in an address, a certificate or a command line.
bool is_host_name(std::string_view text);

std::string percent_encoded(std::string_view text);
std::string percent_decoded(std::string_view text);
// The value of `key` as it was sent. Empty if the query has no such key.
std::string_view raw_query_value(std::string_view query, std::string_view key);
// The same value, decoded as an HTML form's is: "+" stands for a space.
std::string query_value(std::string_view query, std::string_view key);

// The proxy for `url` by HTTPS_PROXY and NO_PROXY, in either case. Plain HTTP uses none.
Result<std::optional<Url>> proxy_for(const Url& url);

}  // namespace gpuwitness::net
