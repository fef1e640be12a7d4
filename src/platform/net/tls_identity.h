#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace gpuwitness::os {
class Worker;
}

namespace gpuwitness::net {

// The certificate that a server shows. OpenSSL costs megabytes, so a self-signed one is made or loaded only when the
// first client asks for TLS. Not thread-safe.
class TlsIdentity {
 public:
  // The operator's own certificate, which is read again whenever its files change.
  static Result<TlsIdentity> from_files(std::string certificate, std::string key);
  // A self-signed certificate. It is saved at `path` for the next start, unless `path` is empty.
  static TlsIdentity self_signed(std::string path, std::string host_name);

  // Null if no certificate can be made. The result is valid until the next call. It can block to read the files.
  ssl_ctx_st* context();

 private:
  TlsIdentity() = default;
  Result<> reload();

  std::string certificate_path_;
  std::string key_path_;  // empty for a self-signed one
  std::string host_name_;
  std::string pem_;
  std::string loaded_files_;  // the identity of both files when they were last read
  std::shared_ptr<ssl_ctx_st> context_;
  std::shared_ptr<os::Worker> saver_;  // writes a new self-signed certificate to the disk
};

}  // namespace gpuwitness::net
