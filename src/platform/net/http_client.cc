// The only file that may include Beast's client side: it is slow to compile.
#include "platform/net/http_client.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.h"
#include "platform/net/crypto.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Protocol = asio::generic::stream_protocol;  // TCP or a Unix socket
using SystemError = boost::system::error_code;

constexpr size_t kMaxReplyBytes = 16 << 20;
constexpr size_t kMaxLocalReplyBytes = 256 << 20;  // a report can list 256 processes on each of 256 GPUs

struct TimedOut : std::runtime_error {
  TimedOut() : std::runtime_error("no answer in time") {}
};

asio::ssl::context new_tls_context() {
  start_openssl();
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(asio::ssl::verify_peer);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  return context;
}

// The bundles are listed here because OpenSSL's built-in default is Debian's folder, which is empty on other
// distributions.
asio::ssl::context new_system_tls_context() {
  asio::ssl::context context = new_tls_context();
  for (const std::string& bundle :
       {os::environment("SSL_CERT_FILE").value_or(""), std::string("/etc/ssl/certs/ca-certificates.crt"),
        std::string("/etc/pki/tls/certs/ca-bundle.crt"), std::string("/etc/ssl/ca-bundle.pem")}) {
    if (os::exists(bundle) && SSL_CTX_load_verify_file(context.native_handle(), bundle.c_str()) == 1) break;
  }
  return context;
}

// Made on first use, because it costs megabytes.
asio::ssl::context& system_tls_context() {
  static auto* const context = new asio::ssl::context(new_system_tls_context());  // in use until the process ends
  return *context;
}

bool has_tls_files(const Outgoing& outgoing) { return !outgoing.authorities.empty() || !outgoing.certificate.empty(); }

// For a request with authorities or a certificate of its own. The files are read each time, as they get renewed.
asio::ssl::context own_tls_context(const Outgoing& outgoing) {
  asio::ssl::context context = new_tls_context();
  SSL_CTX* native = context.native_handle();
  if (outgoing.authorities.empty()) {
    SSL_CTX_set1_cert_store(native, SSL_CTX_get_cert_store(system_tls_context().native_handle()));
  } else if (SSL_CTX_load_verify_file(native, outgoing.authorities.c_str()) != 1) {
    throw std::runtime_error(fmt::format("{} holds no certificate to trust it by", outgoing.authorities));
  }
  if (outgoing.certificate.empty()) return context;
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return 0; });  // never ask at the terminal
  if (SSL_CTX_use_certificate_chain_file(native, outgoing.certificate.c_str()) != 1)
    throw std::runtime_error(fmt::format("{} holds no certificate in PEM", outgoing.certificate));
  if (SSL_CTX_use_PrivateKey_file(native, outgoing.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(native) != 1)
    throw std::runtime_error(fmt::format("{} holds no unencrypted key in PEM for that certificate", outgoing.key));
  return context;
}

std::string basic_header(std::string_view header, const std::string& credentials) {
  return credentials.empty() ? "" : fmt::format("{}: Basic {}\r\n", header, base64(credentials));
}

// One request on a connection of its own. Its steps block, share one deadline, and throw when they fail.
class Call {
 public:
  Call(Duration timeout, size_t max_reply_bytes)
      : deadline_(std::chrono::steady_clock::now() + timeout), max_reply_bytes_(max_reply_bytes) {}

  void connect(const Address& address) {
    std::vector<Protocol::endpoint> endpoints;
    for (const auto& found :
         Tcp::resolver(context_).resolve(address.host, std::to_string(address.port), Tcp::resolver::numeric_service))
      endpoints.emplace_back(found.endpoint());
    asio::async_connect(socket_, endpoints, [this](SystemError error, const Protocol::endpoint&) { result_ = error; });
    wait_for_operation();
  }

  void use_unix_socket(os::Fd connected) { socket_.assign(Protocol(AF_UNIX, 0), connected.release()); }

  void tunnel(const Url& proxy, const Address& to) {
    const int status = exchange(socket_,
                                fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", to.text(),
                                            basic_header("Proxy-Authorization", proxy.credentials)),
                                true)
                           .status;
    if (status != 200) throw std::runtime_error(fmt::format("the proxy answered with status {}", status));
  }

  HttpResponse plain(const std::string& request) { return exchange(socket_, request, false); }

  HttpResponse secure(const Outgoing& outgoing, const std::string& request) {
    const std::string& host = outgoing.url.address.host;
    if (has_tls_files(outgoing)) own_context_.emplace(own_tls_context(outgoing));
    SSL* ssl = tls_.emplace(socket_, own_context_ ? *own_context_ : system_tls_context()).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
      if (SSL_set1_host(ssl, host.c_str()) != 1) throw std::runtime_error("its name cannot be verified");
      SSL_set_tlsext_host_name(ssl, host.c_str());
    }
    tls_->async_handshake(asio::ssl::stream_base::client, [this, ssl](SystemError error) {
      result_ = error;
      if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
        throw std::runtime_error(fmt::format("its certificate is not trusted ({}){}",
                                             X509_verify_cert_error_string(verdict),
                                             own_context_ ? "" : "; SSL_CERT_FILE names other authorities"));
      }
    });
    wait_for_operation();
    return exchange(*tls_, request, false);
  }

 private:
  void wait_for_operation() {
    context_.restart();
    context_.run_until(deadline_);
    if (!result_) {  // the operation still refers to the caller's buffers
      socket_.close();
      context_.run();
      throw TimedOut();
    }
    const SystemError error = *result_;
    result_.reset();
    if (error) throw std::runtime_error(error.message());
  }

  template <class Stream>
  HttpResponse exchange(Stream& stream, const std::string& request, bool header_only) {
    // A server that refuses a large request closes the connection early, and its reply says why.
    const std::function<void(SystemError, size_t)> done = [this](SystemError error, size_t) {
      result_ = error == asio::error::broken_pipe ? SystemError() : error;
    };
    asio::async_write(stream, asio::buffer(request), done);
    wait_for_operation();
    boost::beast::flat_buffer buffer(1 << 20);
    buffer.reserve(16384);  // Beast reads only as much at once as there is room for
    http::response_parser<http::string_body> parser;
    parser.header_limit(65536);
    parser.body_limit(max_reply_bytes_);
    parser.skip(header_only);
    http::async_read(stream, buffer, parser, [&](SystemError error, size_t) {
      // A reply without a length ends with the connection, and many servers close it without TLS's close_notify.
      result_ = error == asio::ssl::error::stream_truncated && parser.is_header_done() && parser.need_eof()
                    ? SystemError()
                    : error;
    });
    wait_for_operation();
    auto& reply = parser.get();
    return {.status = static_cast<int>(reply.result_int()),
            .body = std::move(reply.body()),
            .retry_after = std::string(reply[http::field::retry_after])};
  }

  std::chrono::steady_clock::time_point deadline_;
  size_t max_reply_bytes_;
  asio::io_context context_{1};
  Protocol::socket socket_{context_};
  std::optional<asio::ssl::context> own_context_;
  std::optional<asio::ssl::stream<Protocol::socket&>> tls_;
  std::optional<SystemError> result_;  // of the current operation, once it has completed
};

// The host, and the port unless it is the scheme's default.
std::string host_header(const Url& url) {
  std::string host = url.address.text();
  if (url.address.port == (url.tls ? 443 : 80)) host.erase(host.rfind(':'));
  return host;
}

Result<std::string> format_request(const Outgoing& outgoing) {
  std::string headers = basic_header("Authorization", outgoing.url.credentials);
  for (const auto& [header, value] : outgoing.headers) {
    if (value.find_first_of("\r\n") != std::string::npos) return fail("the header {} cannot hold a line break", header);
    headers += fmt::format("{}: {}\r\n", header, value);
  }
  return fmt::format(
      "{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: gpuwitness\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      outgoing.method, outgoing.url.target, host_header(outgoing.url), headers, outgoing.body.size(), outgoing.body);
}

}  // namespace

Result<HttpResponse> send(const Outgoing& outgoing, Duration timeout) {
  const Url& url = outgoing.url;
  const auto found = outgoing.may_use_proxy ? proxy_for(url) : std::optional<Url>();
  if (!found) return propagate(found);
  const std::optional<Url>& proxy = *found;
  const auto request = format_request(outgoing);
  if (!request) return propagate(request);
  const std::string destination = host_header(url) + (proxy ? " through the proxy" : "");
  try {
    Call call(timeout, kMaxReplyBytes);
    call.connect(proxy ? proxy->address : url.address);
    if (proxy) call.tunnel(*proxy, url.address);
    HttpResponse response = url.tls ? call.secure(outgoing, *request) : call.plain(*request);
    os::log_debug("{} to {}: status {}", outgoing.method, destination, response.status);
    return response;
  } catch (const std::exception& error) {
    return fail(ErrorCode::kUnavailable, "cannot reach {}: {}", destination, sanitize(before(error.what(), " ["), 200));
  }
}

Result<> check_tls_files(const Outgoing& outgoing) {
  try {
    if (has_tls_files(outgoing)) own_tls_context(outgoing);
    return {};
  } catch (const std::exception& error) {
    return fail("{}", sanitize(error.what()));
  }
}

Result<HttpResponse> send_to_unix_socket(const std::string& path, const HttpRequest& request, Duration timeout) {
  const auto text = format_request(
      {.method = request.method, .url = {.address = {"localhost", 80}, .target = request.path}, .body = request.body});
  if (!text) return propagate(text);
  auto socket = connect_unix(path, timeout);
  if (!socket) return propagate(socket);
  try {
    Call call(timeout, kMaxLocalReplyBytes);
    call.use_unix_socket(std::move(*socket));
    return call.plain(*text);
  } catch (const TimedOut&) {
    return fail(ErrorCode::kUnavailable, "no answer on {} within {}", sanitize(path), format_duration(timeout));
  } catch (const std::exception& error) {
    return fail(ErrorCode::kUnavailable, "{} closed the connection without an answer ({})", sanitize(path),
                sanitize(before(error.what(), " ["), 200));
  }
}

}  // namespace gpuwitness::net
