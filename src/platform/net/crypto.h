#pragma once

#include <string>
#include <string_view>

namespace gpuwitness::net {

std::string base64(std::string_view bytes);
// Empty if it is no base64.
std::string from_base64(std::string_view text);
std::string hmac_sha256(std::string_view key, std::string_view message);
// Takes the same time wherever they differ.
bool same_secret(std::string_view a, std::string_view b);

// Call it before OpenSSL is used: the node's own openssl.cnf was not written for this copy of the library.
void start_openssl();

}  // namespace gpuwitness::net
