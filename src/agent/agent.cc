// Wires sources to health to outputs. One thread owns the state, and nothing that can block runs on it.
#include "agent/agent.h"

#include <algorithm>

#include "agent/board.h"
#include "agent/control.h"
#include "agent/narrator.h"
#include "api/routes.h"
#include "core/text.h"
#include "hardware/sampler.h"
#include "kernel/follower.h"
#include "ledger/writer.h"
#include "os/clock.h"
#include "os/http_server.h"
#include "os/log.h"

namespace gpuwitness::agent {
namespace {

// Few, as one message can hold a thousand kernel events.
constexpr size_t kInboxSize = 4;
constexpr Duration kLongestShutdown = 5s;

struct Message {
  std::vector<Fact> facts;
  std::optional<LogPosition> position;
  os::Respond respond;  // set for an operator's command
};

class Agent {
 public:
  Agent(Options options, ledger::Ledger::Opened opened, os::Fd tcp_socket, os::Fd control_socket)
      : options_(std::move(options)),
        state_(std::move(opened.stored.state)),
        position_(std::move(opened.stored.position)),
        board_(std::move(opened.stored.past)) {
    writer_ = std::make_unique<ledger::Writer>(std::move(opened.ledger), [this](const Result<>& stored) {
      inbox_.push({.facts = {LedgerStatus{stored ? "" : stored.error().message}}});
    });
    // The first answer must already know of a reboot.
    const std::string boot = os::boot_id(options_.hardware.host_root);
    step({{.facts = {boot.empty() ? Fact(Tick{}) : Fact(Boot{boot}), Tick{}}}});
    server_ = std::make_unique<os::HttpServer>(
        std::move(tcp_socket), std::move(control_socket),
        [this](const os::HttpRequest& request, const os::Respond& respond) { handle(request, respond); });
    follower_ = std::make_unique<kernel::Follower>(
        kernel::make_source(options_.kernel_log, position_), options_.hardware.host_root,
        [this](kernel::LogUpdate update) { inbox_.push({std::move(update.facts), std::move(update.position)}); });
    sampler_ = std::make_unique<hardware::Sampler>(options_.hardware, [this](Snapshot snapshot) {
      Message message;
      message.facts.emplace_back(std::move(snapshot));
      inbox_.push(std::move(message));
    });
  }

  // The ledger first: a source may be stuck for good.
  ~Agent() {
    inbox_.close();
    inbox_.take_all();  // a waiting command holds a connection, which must not outlive the server
    writer_.reset();
  }

  void run_until(const os::Fd& terminated) {
    while (!os::wait_for_input({terminated.get()}, 0ms)) {
      const bool news = os::wait_for_input({inbox_.fd(), terminated.get()}, tick());
      step(news ? inbox_.take_all() : std::vector<Message>{{.facts = {Tick{}}}});
    }
  }

 private:
  // Drills and expiry end by the clock alone.
  Duration tick() const {
    const bool timed = std::ranges::any_of(
        state_.open, [&](const Incident& one) { return one.drill || options_.health.expire_after; });
    return timed ? 250ms : 30s;
  }

  // On the server's thread.
  void handle(const os::HttpRequest& request, const os::Respond& respond) {
    auto command = read_command(request);
    if (!command) return respond(api::serve(request, board_.view(), board_.stalled(os::now().uptime)));
    if (!*command) return respond(command->error());
    if (!inbox_.try_push({.facts = {std::move(**command)}, .respond = respond})) {
      respond(api::refusal(503, "the agent is busy; try again"));
    }
  }

  void step(const std::vector<Message>& messages) {
    health::Changes changes;
    std::vector<ledger::Writer::Stored> confirmations;
    bool observed = false;
    for (const Message& message : messages) {
      const Moment now = os::now();
      for (const Fact& fact : message.facts) {
        observed = observed || std::holds_alternative<Snapshot>(fact);
        auto reply = health::apply(state_, options_.health, fact, now, changes);
        if (!message.respond) continue;
        if (!reply) {
          message.respond(api::refusal(404, reply.error().message));
          continue;
        }
        confirmations.emplace_back([respond = message.respond, done = std::move(*reply)](const Result<>& stored) {
          respond(confirmation(done, stored));
        });
      }
      if (message.position) position_ = *message.position;
    }

    // Published first, and stored at once after.
    const Moment now = os::now();
    board_.post(health::make_report(state_, options_.health, now), changes, now.uptime);
    narrator_.tell(*board_.view().report, changes, state_.live.observed_at.has_value());
    writer_->submit({state_, position_, {std::move(changes.closed), std::move(changes.events)}},
                    std::move(confirmations));
    if (changes.wants_observation && sampler_) sampler_->observe_soon();
    if (observed) follower_->catch_up();
  }

  const Options options_;
  State state_;
  LogPosition position_;
  Board board_;
  Narrator narrator_;
  os::Queue<Message> inbox_{kInboxSize};
  std::unique_ptr<ledger::Writer> writer_;
  std::unique_ptr<os::HttpServer> server_;
  std::unique_ptr<kernel::Follower> follower_;
  std::unique_ptr<hardware::Sampler> sampler_;
};

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  const std::string dmi = os::join_path(options.hardware.host_root, "sys/class/dmi/id/product_uuid");
  auto opened = ledger::Ledger::open(options.state_dir, lower(os::read_value(dmi).value_or("")));
  if (!opened) return pass_on(opened);
  if (!opened->notice.empty()) os::log("{}", opened->notice);
  auto tcp_socket = os::listen_tcp(options.listen);
  if (!tcp_socket) return fail("{}\n  Choose another address with --listen.", tcp_socket.error().message);
  const std::string control_path = control_socket_path(options.state_dir);
  auto control_socket = os::listen_unix(control_path);
  if (!control_socket) return pass_on(control_socket);
  os::log("node {}: serving http://{}/metrics; the state is in {}", options.health.node, options.listen.text(),
          printable(options.state_dir));

  Agent agent(std::move(options), std::move(*opened), std::move(*tcp_socket), std::move(*control_socket));
  agent.run_until(terminated);
  ::unlink(control_path.c_str());
  // A thread that is stuck in a dead mount or driver cannot be joined.
  std::thread([] {
    std::this_thread::sleep_for(kLongestShutdown);
    ::_exit(0);
  }).detach();
  return {};
}

}  // namespace gpuwitness::agent
