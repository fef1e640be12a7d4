#include "platform/net/tls_identity.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "platform/net/crypto.h"
#include "platform/net/url.h"
#include "platform/os/log.h"
#include "platform/os/worker.h"

namespace gpuwitness::net {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr long kDay = 86400;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

// Without it, OpenSSL asks the terminal for the password of an encrypted key.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Result<std::shared_ptr<SSL_CTX>> make_context(const std::string& chain, const std::string& key) {
  start_openssl();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  const auto certificates = reader(chain);
  const auto next = [&] {
    return Owned<X509>(PEM_read_bio_X509(certificates.get(), nullptr, no_password, nullptr), X509_free);
  };
  const auto own = next();
  const bool usable = own && SSL_CTX_use_certificate(context.get(), own.get()) == 1;
  for (auto more = next(); usable && more; more = next()) SSL_CTX_add1_chain_cert(context.get(), more.get());
  const Owned<EVP_PKEY> secret(PEM_read_bio_PrivateKey(reader(key).get(), nullptr, no_password, nullptr),
                               EVP_PKEY_free);
  const bool fits = usable && secret && SSL_CTX_use_PrivateKey(context.get(), secret.get()) == 1 &&
                    SSL_CTX_check_private_key(context.get()) == 1;
  ERR_clear_error();
  if (!usable) return fail("the first holds no usable certificate in PEM form");
  if (!secret) return fail("the second holds no private key in PEM form without a password");
  if (!fits) return fail("the key is not that certificate's");
  return context;
}

// Returns the certificate and then its key, in PEM form. Empty if OpenSSL fails.
std::string make_self_signed(const std::string& host_name) {
  start_openssl();
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> owned(X509_new(), X509_free);
  X509* certificate = owned.get();
  X509_set_version(certificate, X509_VERSION_3);
  const Owned<BIGNUM> serial(BN_new(), BN_free);
  BN_rand(serial.get(), 120, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate));
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3650 * kDay);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("gpuwitness"), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
  X509_set_pubkey(certificate, key.get());
  const std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1" + (is_host_name(host_name) ? ",DNS:" + host_name : "");
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()),
                                        X509_EXTENSION_free);
  if (!key || !extension || X509_add_ext(certificate, extension.get(), -1) != 1 ||
      X509_sign(certificate, key.get(), EVP_sha256()) == 0)
    return "";
  const Owned<BIO> out(BIO_new(BIO_s_mem()), BIO_free_all);
  PEM_write_bio_X509(out.get(), certificate);
  PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return {text, static_cast<size_t>(size)};
}

}  // namespace

Result<TlsIdentity> TlsIdentity::from_files(std::string certificate, std::string key) {
  TlsIdentity identity;
  identity.certificate_path_ = std::move(certificate);
  identity.key_path_ = std::move(key);
  return identity.reload().map([&] { return identity; });
}

TlsIdentity TlsIdentity::self_signed(std::string path, std::string host_name) {
  TlsIdentity identity;
  identity.pem_ = os::read_start(path, kMaxFileBytes).value_or("");
  identity.certificate_path_ = std::move(path);
  identity.host_name_ = std::move(host_name);
  return identity;
}

Result<> TlsIdentity::reload() {
  const std::string files = os::file_identity(certificate_path_) + "/" + os::file_identity(key_path_);
  if (files == loaded_files_) return {};
  loaded_files_ = files;
  const auto chain = os::read_file(certificate_path_, kMaxFileBytes);
  const auto key = chain ? os::read_file(key_path_, kMaxFileBytes) : chain;
  if (!key) return propagate(key);
  auto made = make_context(*chain, *key);
  if (!made)
    return fail("cannot serve TLS with {} and {}: {}", sanitize(certificate_path_), sanitize(key_path_),
                made.error().message);
  context_ = std::move(*made);
  return {};
}

SSL_CTX* TlsIdentity::context() {
  if (!key_path_.empty()) {
    if (const auto loaded = reload(); !loaded) os::log("{}; the earlier certificate stays", loaded.error().message);
    return context_.get();
  }
  if (!context_) context_ = make_context(pem_, pem_).value_or(nullptr);
  if (context_) return context_.get();
  pem_ = make_self_signed(host_name_);
  context_ = make_context(pem_, pem_).value_or(nullptr);
  if (context_ && !certificate_path_.empty()) {
    // The server's thread must not wait for a disk.
    saver_ = std::make_shared<os::Worker>();
    saver_->start([path = certificate_path_, pem = pem_] {
      if (const auto kept = os::replace_file(path, pem, 0600); !kept)
        os::log("{}; the next start makes another", kept.error().message);
    });
  }
  return context_.get();
}

}  // namespace gpuwitness::net
