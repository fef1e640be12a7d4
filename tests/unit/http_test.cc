#include <gtest/gtest.h>

#include <thread>

#include "platform/net/http_client.h"
#include "platform/net/http_server.h"
#include "platform/net/replies.h"

namespace gpuwitness::net {
namespace {

// A server on a Unix socket of its own.
class LocalServer {
 public:
  explicit LocalServer(HttpServer::Handler handler)
      : path_(fmt::format("{}gpuwitness-http-{}.sock", testing::TempDir(), ::getpid())),
        server_({}, listen_unix(path_).value(), std::move(handler)) {}
  ~LocalServer() { ::unlink(path_.c_str()); }

  Result<HttpResponse> ask(const HttpRequest& request, Duration timeout = 60s) const {
    return send_to_unix_socket(path_, request, timeout);
  }

 private:
  std::string path_;
  HttpServer server_;
};

void echo(const HttpRequest& request, const Respond& respond) { respond({200, "text/plain", request.body}); }

TEST(HttpServer, AHandlerThatThrowsCostsOnlyItsOwnRequest) {
  testing::internal::CaptureStderr();
  {
    const LocalServer server([](const HttpRequest& request, const Respond& respond) {
      if (request.path != "/throws") echo(request, respond);
      if (request.path != "/works") throw std::out_of_range("no such key");
    });
    EXPECT_EQ(server.ask({"GET", "/throws?token=secret"}).value().status, 500);
    EXPECT_EQ(server.ask({"POST", "/answers-and-throws", "first"}).value().body, "first");
    EXPECT_EQ(server.ask({"POST", "/works", "second"}).value().body, "second");
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "gpuwitness: internal error in GET /throws: no such key\n"
            "gpuwitness: internal error in POST /answers-and-throws: no such key\n");
}

TEST(UnixClient, GetsTheRefusalOfARequestThatItCouldNotFinishSending) {
  EXPECT_EQ(LocalServer(echo).ask({"POST", "/", std::string(4 << 20, 'x')}).value().status, 413);
}

TEST(UnixClient, GivesUpOnASilentServer) {
  const LocalServer server([](const HttpRequest&, const Respond&) { std::this_thread::sleep_for(500ms); });
  const Error error = server.ask({"GET", "/"}, 50ms).error();
  EXPECT_EQ(error.code, ErrorCode::kUnavailable);
  EXPECT_TRUE(error.message.starts_with("no answer on ")) << error.message;
}

TEST(Query, APlusSignIsASpace) {
  EXPECT_EQ(query_value("a=1&filter=xid+119", "filter"), "xid 119");
  EXPECT_EQ(query_value("filter=a%2Bb%20c", "filter"), "a+b c");
}

TEST(Query, ATokenMayHoldAPlusSignOrASpace) {
  EXPECT_TRUE(has_token({.query = "token=ab+c/d=="}, "ab+c/d=="));
  EXPECT_TRUE(has_token({.query = "token=ab%2Bc"}, "ab+c"));
  EXPECT_TRUE(has_token({.query = "token=ab+c"}, "ab c"));
  EXPECT_FALSE(has_token({.query = "token=ab%20c"}, "ab+c"));
}

}  // namespace
}  // namespace gpuwitness::net
