// Thin wrappers around OpenSSL. Thread-safe; nothing blocks.
#pragma once

#include <string>
#include <string_view>

namespace gpuwitness::net {

std::string base64(std::string_view bytes);
// Empty if `text` is not valid base64.
std::string from_base64(std::string_view text);
std::string hmac_sha256(std::string_view key, std::string_view message);
// Compares in constant time, so that the timing does not show where the two differ.
bool same_secret(std::string_view a, std::string_view b);

// Call it before OpenSSL is used. It keeps OpenSSL from loading the node's openssl.cnf, which was not written for this
// copy of the library.
void start_openssl();

}  // namespace gpuwitness::net
