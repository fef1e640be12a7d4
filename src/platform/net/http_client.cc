// The only file that may include Beast's client side: it is slow to compile.
#include "platform/net/http_client.h"

#include <boost/asio/connect.hpp>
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

namespace gpuwitness::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;

constexpr size_t kMaxReplyBytes = 16 << 20;

asio::ssl::context new_tls_context() {
  start_openssl();
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(asio::ssl::verify_peer);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  return context;
}

// Made on first use: it costs megabytes. OpenSSL's own default is Debian's folder, and silently empty elsewhere.
asio::ssl::context& system_tls_context() {
  static asio::ssl::context& context = []() -> asio::ssl::context& {
    auto* made = new asio::ssl::context(new_tls_context());  // in use until the process ends
    for (const std::string& bundle :
         {os::environment("SSL_CERT_FILE").value_or(""), std::string("/etc/ssl/certs/ca-certificates.crt"),
          std::string("/etc/pki/tls/certs/ca-bundle.crt"), std::string("/etc/ssl/ca-bundle.pem")}) {
      if (os::exists(bundle) && SSL_CTX_load_verify_file(made->native_handle(), bundle.c_str()) == 1) break;
    }
    return *made;
  }();
  return context;
}

std::string basic_header(std::string_view header, const std::string& credentials) {
  return credentials.empty() ? "" : fmt::format("{}: Basic {}\r\n", header, base64(credentials));
}

// Steps that block, under one deadline. A failed one throws.
class Call {
 public:
  explicit Call(Duration timeout) : deadline_(std::chrono::steady_clock::now() + timeout) {}

  void connect(const Address& address) {
    const auto endpoints =
        Tcp::resolver(context_).resolve(address.host, std::to_string(address.port), Tcp::resolver::numeric_service);
    asio::async_connect(socket_, endpoints, [this](ErrorCode error, const Tcp::endpoint&) { result_ = error; });
    finish();
  }

  void tunnel(const Url& proxy, const Address& to) {
    const int status = exchange(socket_,
                                fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", to.text(),
                                            basic_header("Proxy-Authorization", proxy.credentials)),
                                true)
                           .status;
    if (status != 200) throw std::runtime_error(fmt::format("the proxy answered with status {}", status));
  }

  HttpResponse plain(const std::string& request) { return exchange(socket_, request, false); }

  HttpResponse secure(const std::string& host, const std::string& authorities, const std::string& request) {
    if (!authorities.empty() &&
        SSL_CTX_load_verify_file(own_trust_.emplace(new_tls_context()).native_handle(), authorities.c_str()) != 1) {
      throw std::runtime_error(fmt::format("{} holds no certificate to trust it by", authorities));
    }
    SSL* ssl = tls_.emplace(socket_, own_trust_ ? *own_trust_ : system_tls_context()).native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
      if (SSL_set1_host(ssl, host.c_str()) != 1) throw std::runtime_error("its name cannot be verified");
      SSL_set_tlsext_host_name(ssl, host.c_str());
    }
    tls_->async_handshake(asio::ssl::stream_base::client, [this, ssl](ErrorCode error) {
      result_ = error;
      if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
        throw std::runtime_error(fmt::format("its certificate is not trusted ({}){}",
                                             X509_verify_cert_error_string(verdict),
                                             own_trust_ ? "" : "; SSL_CERT_FILE names other authorities"));
      }
    });
    finish();
    return exchange(*tls_, request, false);
  }

 private:
  void finish() {
    context_.restart();
    context_.run_until(deadline_);
    if (!result_) {  // the operation still refers to the caller's buffers
      socket_.close();
      context_.run();
      throw std::runtime_error("no answer in time");
    }
    const ErrorCode error = *std::exchange(result_, std::nullopt);
    if (error) throw std::runtime_error(error.message());
  }

  template <class Stream>
  HttpResponse exchange(Stream& stream, const std::string& request, bool header_only) {
    const std::function<void(ErrorCode, size_t)> done = [this](ErrorCode error, size_t) { result_ = error; };
    asio::async_write(stream, asio::buffer(request), done);
    finish();
    boost::beast::flat_buffer buffer(1 << 20);
    http::response_parser<http::string_body> parser;
    parser.header_limit(65536);
    parser.body_limit(kMaxReplyBytes);
    parser.skip(header_only);
    http::async_read(stream, buffer, parser, [&](ErrorCode error, size_t) {
      // A reply without a length ends with the connection, and many servers end that without a TLS farewell.
      result_ = error == asio::ssl::error::stream_truncated && parser.is_header_done() && parser.need_eof()
                    ? ErrorCode()
                    : error;
    });
    finish();
    auto& reply = parser.get();
    return {.status = static_cast<int>(reply.result_int()),
            .body = std::move(reply.body()),
            .retry_after = std::string(reply[http::field::retry_after])};
  }

  std::chrono::steady_clock::time_point deadline_;
  asio::io_context context_{1};
  Tcp::socket socket_{context_};
  std::optional<asio::ssl::context> own_trust_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  std::optional<ErrorCode> result_;
};

}  // namespace

Result<HttpResponse> send(const Outgoing& outgoing, Duration timeout) {
  const Url& url = outgoing.url;
  const auto found = outgoing.may_use_proxy ? proxy_for(url) : std::optional<Url>();
  if (!found) return propagate(found);
  const std::optional<Url>& proxy = *found;
  std::string host = url.address.text();
  if (url.address.port == (url.tls ? 443 : 80)) host.erase(host.rfind(':'));
  std::string headers = basic_header("Authorization", url.credentials);
  for (const auto& [header, value] : outgoing.headers) {
    if (value.find_first_of("\r\n") != std::string::npos) return fail("the header {} cannot hold a line break", header);
    headers += fmt::format("{}: {}\r\n", header, value);
  }
  const std::string request = fmt::format(
      "{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: gpuwitness\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}",
      outgoing.method, url.target, host, headers, outgoing.body.size(), outgoing.body);
  try {
    Call call(timeout);
    call.connect(proxy ? proxy->address : url.address);
    if (proxy) call.tunnel(*proxy, url.address);
    return url.tls ? call.secure(url.address.host, outgoing.authorities, request) : call.plain(request);
  } catch (const std::exception& error) {
    return fail("cannot reach {}{}: {}", host, proxy ? " through the proxy" : "",
                sanitize(before(error.what(), " ["), 200));
  }
}

}  // namespace gpuwitness::net
