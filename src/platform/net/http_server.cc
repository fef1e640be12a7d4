// The only file that may include Beast's server side: it is slow to compile.
#include "platform/net/http_server.h"

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <atomic>
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <list>
#include <optional>

#include "base/text.h"
#include "base/time.h"
#include "platform/net/replies.h"
#include "platform/os/log.h"
#include "platform/os/worker.h"

namespace gpuwitness::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Protocol = asio::generic::stream_protocol;
using SystemError = boost::system::error_code;

constexpr size_t kMaxConnections = 256;  // per listening socket
// The memory for request and response bodies, over all connections of a listening socket. Small ones are not counted.
constexpr size_t kMaxHeldBytes = 64 << 20;
constexpr size_t kSmallBodyBytes = 65536;
constexpr char kTlsHandshake = 0x16;
constexpr uint32_t kMaxHeaderBytes = 16384;
constexpr Duration kDeadline = 30s;  // for a whole request, and again for its answer

struct Service {
  HttpServer::Handler handler;
  size_t max_body_bytes;
  mutable std::optional<TlsIdentity> identity;
  HttpServer::IsCostly is_costly;
  asio::io_context& costly_requests;
};

bool is_from_loopback(Protocol::socket& socket) {
  SystemError error;
  const Protocol::endpoint peer = socket.remote_endpoint(error);
  if (error) return false;
  if (peer.data()->sa_family == AF_INET)
    return ntohl(reinterpret_cast<const sockaddr_in*>(peer.data())->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  if (peer.data()->sa_family != AF_INET6) return false;
  const in6_addr& address = reinterpret_cast<const sockaddr_in6*>(peer.data())->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&address) || (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

// Clients get only a share of the file descriptors, because the program needs the rest to observe the node.
size_t max_connections() {
  rlimit files{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<size_t>(files.rlim_cur / 4, 4, kMaxConnections);
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // `enforce_memory_limit` is called whenever this connection starts to hold more memory.
  Connection(Protocol::socket socket, const Service& service, bool local, std::function<void()> enforce_memory_limit)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        service_(service),
        local_(local),
        from_loopback_(is_from_loopback(socket_)),
        enforce_memory_limit_(std::move(enforce_memory_limit)) {}

  // The first byte tells TLS from plain HTTP.
  void start() {
    if (local_ || !service_.identity) return read();
    set_deadline();
    socket_.async_receive(asio::buffer(&first_byte_, 1), Protocol::socket::message_peek,
                          Step([self = shared_from_this()](SystemError error, size_t) {
                            if (!error) self->first_byte_ == kTlsHandshake ? self->start_tls() : self->read();
                          }));
  }

  void read() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(service_.max_body_bytes);
    set_deadline();
    const Step next = [self = shared_from_this()](SystemError error, size_t) { self->read_body(error); };
    tls_ ? http::async_read_header(*tls_, buffer_, *parser_, next)
         : http::async_read_header(socket_, buffer_, *parser_, next);
  }

  void close() {
    SystemError ignored;
    std::ignore = socket_.close(ignored);
    held_ = 0;
    closed_ = true;
  }

  std::chrono::steady_clock::time_point deadline() const { return timer_.expiry(); }
  size_t held() const { return held_; }

 private:
  using Step = std::function<void(SystemError, size_t)>;

  void start_tls() {
    SSL_CTX* native = service_.identity->context();
    if (native == nullptr || SSL_CTX_up_ref(native) != 1) return;
    asio::ssl::context context(native);  // the stream keeps its own reference
    tls_.emplace(socket_, context);
    tls_->async_handshake(asio::ssl::stream_base::server, std::function([self = shared_from_this()](SystemError error) {
                            if (!error) self->read();
                          }));
  }

  void set_deadline() {
    timer_.expires_after(kDeadline);
    timer_.async_wait([weak = weak_from_this()](SystemError error) {
      if (const auto self = weak.lock(); self && !error) self->close();
    });
  }

  void hold(size_t bytes) {
    const size_t held_before = held_;
    held_ = bytes > kSmallBodyBytes ? bytes : 0;
    if (held_ > held_before) enforce_memory_limit_();
  }

  void read_body(SystemError error) {
    if (error || parser_->is_done()) return on_request(error);
    hold(parser_->content_length().value_or(parser_->get().body().capacity()));
    const Step next = [self = shared_from_this()](SystemError failed, size_t) { self->read_body(failed); };
    // Posted, so that the connections that hold() has just closed free their memory before this one reads more.
    asio::post(timer_.get_executor(), [this, next] {
      if (!socket_.is_open()) return;
      tls_ ? http::async_read_some(*tls_, buffer_, *parser_, next)
           : http::async_read_some(socket_, buffer_, *parser_, next);
    });
  }

  void on_request(SystemError error) {
    keep_alive_ = !error && parser_->get().keep_alive();
    head_only_ = !error && parser_->get().method() == http::verb::head;
    if (error == http::error::body_limit || error == http::error::header_limit ||
        error == http::error::buffer_overflow) {
      return write({413, "text/plain",
                    fmt::format("The request is too large: it may have {} KiB of headers and {} KiB of body.\n",
                                kMaxHeaderBytes >> 10, service_.max_body_bytes >> 10)});
    }
    if (error == http::error::end_of_stream || error == asio::ssl::error::stream_truncated || !socket_.is_open())
      return;
    if (error) return write({400, "text/plain", "This is not an HTTP request.\n"});
    auto& message = parser_->get();
    const std::string target(message.target());
    HttpRequest request{.method = head_only_ ? "GET" : std::string(message.method_string()),
                        .path = std::string(before(target, "?")),
                        .body = std::move(message.body()),
                        .local = local_,
                        .from_loopback = from_loopback_,
                        .query = std::string(after(target, "?"))};
    for (const auto& field : message)
      request.headers.emplace(lower(std::string(field.name_string())), std::string(field.value()));
    const bool costly = !local_ && service_.is_costly != nullptr && service_.is_costly(request);
    if (!costly) return handle(request);
    asio::post(service_.costly_requests, [self = shared_from_this(), waiting = std::move(request)] {
      if (!self->closed_) self->handle(waiting);
    });
  }

  // A handler that throws costs its client a 500, and must not end the process.
  void handle(const HttpRequest& request) {
    // The handler may have answered, or passed `respond` on, before it threw. Only the first answer is sent.
    const Respond respond = [self = shared_from_this(),
                             answered = std::make_shared<std::atomic<bool>>(false)](HttpResponse response) {
      const bool was_answered = answered->exchange(true);
      if (was_answered) return;
      asio::dispatch(self->timer_.get_executor(),
                     [self, answer = std::move(response)]() mutable { self->write(std::move(answer)); });
    };
    const auto report_failure = [&](std::string_view cause) {
      respond(refusal(500, "internal error; the server's log has the cause"));
      os::log("internal error in {} {}: {}", sanitize(request.method, 20), sanitize(request.path, 200),
              sanitize(cause, 200));
    };
    try {
      service_.handler(request, respond);
    } catch (const std::exception& error) {
      report_failure(error.what());
    } catch (...) {
      report_failure("an exception of an unknown type");
    }
  }

  void write(HttpResponse response) {
    response_ = {};
    response_.result(static_cast<unsigned>(response.status));
    response_.set(http::field::content_type, response.content_type);
    if (!response.content_encoding.empty()) response_.set(http::field::content_encoding, response.content_encoding);
    response_.set(http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    if (response.content_type.starts_with("text/html")) {
      response_.set("Content-Security-Policy",
                    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
                    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'");
      response_.set("Referrer-Policy", "no-referrer");
    }
    response_.keep_alive(keep_alive_);
    response_.content_length(response.body.size());
    if (!head_only_) response_.body() = std::move(response.body);
    set_deadline();
    hold(response_.body().size());
    const Step next = [self = shared_from_this()](SystemError error, size_t) {
      self->response_ = {};
      self->response_.body().shrink_to_fit();
      self->hold(0);
      if (!error && self->keep_alive_) return self->read();
      // Some clients report an error if the connection ends without TLS's close_notify.
      if (!error && self->tls_) self->tls_->async_shutdown(std::function([self](SystemError) {}));
    };
    tls_ ? http::async_write(*tls_, response_, next) : http::async_write(socket_, response_, next);
  }

  Protocol::socket socket_;
  std::optional<asio::ssl::stream<Protocol::socket&>> tls_;
  char first_byte_ = 0;
  asio::steady_timer timer_;
  const Service& service_;
  bool local_;
  bool from_loopback_;
  std::atomic<bool> closed_ = false;
  std::function<void()> enforce_memory_limit_;
  size_t held_ = 0;
  boost::beast::flat_buffer buffer_{kMaxHeaderBytes + 65536};  // the parser's limits miss a chunk's size line
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
  bool keep_alive_ = false;
  bool head_only_ = false;
};

class Listener {
 public:
  Listener(asio::io_context& context, os::Fd socket, const Service& service)
      : acceptor_(context), pause_(context), service_(service) {
    socklen_t size = sizeof family_;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &family_, &size);
    acceptor_.assign(Protocol(family_, 0), socket.release());
    accept();
  }

 private:
  void accept() {
    acceptor_.async_accept([this](SystemError error, Protocol::socket socket) {
      std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
      if (error || connections_.size() >= max_connections()) close_oldest(0);
      if (error) {  // most likely out of descriptors
        pause_.expires_after(50ms);
        return pause_.async_wait([this](SystemError) { accept(); });
      }
      const auto connection = std::make_shared<Connection>(std::move(socket), service_, family_ == AF_UNIX,
                                                           [this] { enforce_memory_limit(); });
      connections_.push_back(connection);
      connection->start();
      accept();
    });
  }

  size_t held() const {
    size_t sum = 0;
    for (const auto& weak : connections_) {
      if (const auto connection = weak.lock()) sum += std::min(connection->held(), kMaxHeldBytes);
    }
    return sum;
  }

  void enforce_memory_limit() {
    while (held() > kMaxHeldBytes) close_oldest(1);
  }

  // Closes the oldest of the connections that hold at least `bytes`.
  void close_oldest(size_t bytes) {
    std::shared_ptr<Connection> oldest;
    for (const auto& weak : connections_) {
      const auto connection = weak.lock();
      if (connection && connection->held() >= bytes && (!oldest || connection->deadline() < oldest->deadline()))
        oldest = connection;
    }
    if (oldest) oldest->close();
    std::erase_if(connections_, [&](const auto& weak) { return weak.lock() == oldest; });
  }

  asio::basic_socket_acceptor<Protocol> acceptor_;
  asio::steady_timer pause_;
  const Service& service_;
  int family_ = AF_INET;
  std::vector<std::weak_ptr<Connection>> connections_;
};

}  // namespace

class HttpServer::Impl {
 public:
  Impl(os::Fd tcp_socket, os::Fd unix_socket, Handler handler, size_t max_body_bytes,
       std::optional<TlsIdentity> identity, IsCostly is_costly)
      : service_{std::move(handler), max_body_bytes, std::move(identity), is_costly, costly_requests_} {
    if (tcp_socket) listen(tcp_, std::move(tcp_socket));
    if (unix_socket) listen(unix_, std::move(unix_socket));
    if (is_costly != nullptr) run(costly_requests_);
  }
  ~Impl() {
    for (asio::io_context* context : {&tcp_, &unix_, &costly_requests_}) context->stop();
  }

 private:
  void listen(asio::io_context& context, os::Fd socket) {
    listeners_.emplace_back(context, std::move(socket), service_);
    run(context);
  }

  void run(asio::io_context& context) {
    workers_.emplace_back().start([&context] {
      const auto even_when_idle = asio::make_work_guard(context);
      context.run();
    });
  }

  // Members are destroyed from the last to the first. The threads must end first. A request in `costly_requests_`
  // holds a connection, so it must be dropped while that connection's context still exists.
  asio::io_context tcp_{1};
  asio::io_context unix_{1};
  asio::io_context costly_requests_{1};
  Service service_;
  std::list<Listener> listeners_;
  std::list<os::Worker> workers_;
};

HttpServer::HttpServer(os::Fd tcp_socket, os::Fd unix_socket, Handler handler, size_t max_body_bytes,
                       std::optional<TlsIdentity> identity, IsCostly is_costly)
    : impl_(std::make_unique<Impl>(std::move(tcp_socket), std::move(unix_socket), std::move(handler), max_body_bytes,
                                   std::move(identity), is_costly)) {}

HttpServer::~HttpServer() = default;

}  // namespace gpuwitness::net
