#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace gpuwitness::net {

// The certificate that a server shows. OpenSSL costs megabytes, so a self-signed one is made or loaded only when the
// first client asks for TLS. Not thread-safe.
class TlsIdentity {
 public:
  // The operator's own, which is read again whenever its files change.
  static Result<TlsIdentity> from_files(std::string certificate, std::string key);
  // One that is kept at `path`, unless that is empty.
  static TlsIdentity self_signed(std::string path, std::string host_name);

  // Null if there is none to be had. It is valid until the next call.
  ssl_ctx_st* context();

 private:
  TlsIdentity() = default;
  Result<> reload();

  std::string certificate_path_;
  std::string key_path_;  // empty for a self-signed one
  std::string host_name_;
  std::string pem_;
  std::string files_;  // their identity when last read
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace gpuwitness::net
