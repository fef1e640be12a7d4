// Wires sources to health to outputs. One thread owns the state, and nothing that can block runs on it.
#include "apps/agent/agent.h"

#include <algorithm>

#include "alerting/alert_tracker.h"
#include "apps/agent/control.h"
#include "apps/agent/event_logger.h"
#include "apps/agent/kubernetes.h"
#include "apps/agent/notifier.h"
#include "apps/agent/replay_clock.h"
#include "apps/agent/triggers.h"
#include "apps/agent/view_builder.h"
#include "apps/agent/wording.h"
#include "base/text.h"
#include "ledger/writer.h"
#include "outputs/compat/gpud/routes.h"
#include "outputs/http/redaction.h"
#include "outputs/http/routes.h"
#include "outputs/slurm/drainer.h"
#include "platform/net/http_server.h"
#include "platform/net/replies.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/service_manager.h"
#include "sources/gpu/sampler.h"
#include "sources/host/host_watch.h"
#include "sources/kernel_log/live/follower.h"
#include "sources/workloads/slurm_jobs.h"

namespace gpuwitness::agent {
namespace {

// Few, as one message can hold a thousand kernel events.
constexpr size_t kInboxSize = 4;
constexpr size_t kMaxBodyBytes = 65536;
constexpr Duration kMaxShutdownTime = 15s;  // a card that is under way may take ten

struct Message {
  std::vector<Fact> facts;
  std::optional<LogPosition> position;
  net::Respond respond;  // set for an operator's command
  std::optional<Moment> replayed_at;
  std::optional<net::HttpResponse> answer;
};

// Probes and scrapes are answered at once, as are commands. Every other reader waits its turn on a thread apart.
bool is_essential(const net::HttpRequest& request) { return request.path == "/healthz" || request.path == "/metrics"; }
bool is_costly(const net::HttpRequest& request) { return request.method == "GET" && !is_essential(request); }

class Agent {
 public:
  Agent(Options options, ledger::Ledger::Opened opened, std::unique_ptr<alerting::Store> outbox, os::Fd tcp_socket,
        os::Fd control_socket)
      : options_(std::move(options)),
        state_(std::move(opened.stored.state)),
        position_(std::move(opened.stored.position)),
        view_builder_(std::move(opened.stored.past), options_.compat, 4 * options_.hardware.interval) {
    writer_ = std::make_unique<ledger::Writer>(std::move(opened.ledger), [this](const Result<>& stored) {
      inbox_.push({.facts = {LedgerStatus{stored ? "" : stored.error().message}}});
    });
    // The first answer must already know of a reboot.
    const bool live_log = !options_.replay || options_.kernel_log != "none";
    const std::string boot = live_log ? os::boot_id(options_.hardware.host_root) : "";
    step({{.facts = {boot.empty() ? Fact(Tick{}) : Fact(Boot{boot}), Tick{}}}});
    if (outbox) {
      notifier_ = std::make_unique<Notifier>(options_.notify, std::move(outbox), publisher_,
                                             [this](Fact fact) { inbox_.push({.facts = {std::move(fact)}}); });
    } else {
      step({{.facts = {OutboxStatus{}}}});  // there is none to write any more
    }
    server_ = std::make_unique<net::HttpServer>(
        std::move(tcp_socket), std::move(control_socket),
        [this](const net::HttpRequest& request, const net::Respond& respond) { handle(request, respond); },
        kMaxBodyBytes, options_.tls, is_costly);
    if (live_log) {
      follower_ = std::make_unique<kernel_log::Follower>(
          kernel_log::make_source(options_.kernel_log, position_), options_.hardware.host_root,
          [this](kernel_log::LogUpdate update) { inbox_.push({std::move(update.facts), std::move(update.position)}); });
    }
    if (options_.replay) {
      replayer_ = std::make_unique<Replayer>(
          options_.replay, options_.hardware.interval, !live_log,
          [this](std::vector<Fact> facts, Moment at) { inbox_.push({.facts = std::move(facts), .replayed_at = at}); });
    } else {
      start_on_this_node();
    }
  }

  // The ledger first: a source may be stuck for good.
  ~Agent() {
    inbox_.close();
    inbox_.take_all();  // a waiting command holds a connection, which must not outlive the server
    trigger_requests_.close();
    trigger_requests_.take_all();
    triggers_ = {};
    writer_.reset();
  }

  void run_until(const os::Fd& terminated) {
    const Duration end = options_.run_for ? os::now().uptime + *options_.run_for : Duration::max();
    while (!os::wait_for_input({terminated.get()}, 0ms) && os::now().uptime < end) {
      os::tell_service_manager(os::kAlive);
      os::wait_for_input({inbox_.fd(), trigger_requests_.fd(), terminated.get()},
                         std::min(time_to_tick(), end - os::now().uptime));
      take_trigger_requests();
      std::vector<Message> messages = inbox_.take_all();
      if (messages.empty()) messages.push_back({.facts = {Tick{}}});
      step(std::move(messages));
    }
  }

 private:
  void start_on_this_node() {
    const auto send_fact = [this](Fact fact) {
      Message message;
      message.facts.push_back(std::move(fact));
      inbox_.push(std::move(message));
    };
    const auto tell_with_jobs = [this, send_fact](Snapshot snapshot) {
      workloads::name_jobs(snapshot, options_.hardware.host_root);
      send_fact(std::move(snapshot));
    };
    const auto on_gpus = [this] {
      std::vector<int> pids;
      const outputs::View view = publisher_.latest();
      for (const GpuReport& gpu : view.report->gpus)
        std::ranges::transform(gpu.processes, std::back_inserter(pids), &Process::pid);
      return pids;
    };
    const Duration interval = options_.hardware.interval;
    sampler_ = std::make_unique<gpu::Sampler>(options_.hardware, tell_with_jobs, state_.paused_until.value_or(0ms));
    host_ = std::make_unique<host::HostWatch>(options_.hardware, on_gpus, send_fact);
    kubernetes_ = std::make_unique<Kubernetes>(options_.kube, send_fact, publisher_);
    if (options_.slurm)
      drainer_ = std::make_unique<slurm::Drainer>(*options_.slurm, 2 * interval, send_fact, publisher_);
    if (options_.notices) poller_ = std::make_unique<cloud::Poller>(*options_.notices, 4 * interval, send_fact);
  }

  // Drills and expiry end by the clock alone. A replay's clock runs at its own speed, so it is asked often.
  Duration time_to_tick() const {
    const auto deadline = health::time_to_next_deadline(state_, options_.health, clock_.now());
    const bool asks_often = !triggers_.empty() || (deadline && options_.replay);
    return std::min<Duration>(deadline.value_or(20s), asks_often ? 250ms : 20s);
  }

  void take_trigger_requests() {
    for (std::function<void()>& answer : trigger_requests_.take_all()) {
      triggers_.add(std::move(answer), os::now().uptime);
      sampler_->observe_soon();
      host_->observe_soon();
    }
  }

  net::HttpResponse serve(const net::HttpRequest& request) const {
    outputs::View view = publisher_.latest();
    if (notifier_) view.channels = notifier_->status();
    const bool trusted = http::is_trusted(request, options_.token);
    if (!trusted && request.method == "GET" && !is_essential(request)) view = http::redacted(std::move(view), request);
    if (request.method == "GET" && request.path == "/api/v1/wording")
      return serve_wording(request, view, trusted ? state_dir_ : "");
    return http::serve(request, view, publisher_.is_stalled());
  }

  // On any of the server's threads.
  void handle(const net::HttpRequest& request, const net::Respond& respond) {
    const auto refuse_as_busy = [&] { respond(net::refusal(503, "the agent is busy; try again")); };
    auto command = read_command(request, options_.token, *publisher_.latest().report);
    if (command && !*command) return respond(command->error());
    if (command) {
      if (options_.replay && std::holds_alternative<Pause>((*command)->fact))
        return respond(net::refusal(409, "this is a replay, which uses no GPU; there is nothing to pause"));
      const bool queued = inbox_.try_push(
          {.facts = {std::move((*command)->fact)}, .respond = respond, .answer = std::move((*command)->answer)});
      if (!queued) refuse_as_busy();
    } else if (compat::is_trigger(request) && !options_.replay) {
      const bool queued = trigger_requests_.try_push([this, request, respond] { respond(serve(request)); });
      if (!queued) refuse_as_busy();
    } else {
      respond(serve(request));
    }
  }

  Moment moment_of(Message& message) {
    if (message.replayed_at) {
      clock_.set(*message.replayed_at);
      return *message.replayed_at;
    }
    if (options_.replay) clock_.restamp(message.facts);
    return clock_.now();
  }

  void step(std::vector<Message> messages) {
    health::Changes changes;
    std::vector<ledger::Writer::Stored> confirmations;
    bool observed = false;
    for (Message& message : messages) {
      const Moment now = moment_of(message);
      for (const Fact& fact : message.facts) {
        observed = observed || std::holds_alternative<Snapshot>(fact);
        auto reply = health::apply(state_, options_.health, fact, now, changes);
        triggers_.see(fact);
        if (!message.respond) continue;
        confirmations.emplace_back([respond = message.respond, answer = message.answer, reply](const Result<>& stored) {
          respond(confirmation(answer, reply, stored));
        });
      }
      if (message.position) position_ = *message.position;
    }

    // Published first, and stored at once after.
    const outputs::View& view =
        view_builder_.update(health::make_report(state_, options_.health, clock_.now()), changes, os::now().uptime);
    publisher_.publish(view);
    if (kubernetes_ && !changes.opened.empty()) kubernetes_->refresh_pods();
    triggers_.answer_due(os::now().uptime);
    if (options_.watcher) {
      options_.watcher(*view.report, changes);
    } else {
      event_logger_.tell(*view.report, changes, state_.live.observed_at.has_value());
    }
    History past{std::move(changes.closed), std::move(changes.events), std::move(changes.readings)};
    writer_->submit({state_, position_, std::move(past)}, std::move(confirmations));
    if (sampler_) sampler_->pause_until(state_.paused_until.value_or(0ms));
    if (sampler_ && changes.wants_observation) sampler_->observe_soon();
    if (follower_ && observed) follower_->catch_up();
  }

  const Options options_;
  const std::string state_dir_ = os::real_path(options_.state_dir);
  health::State state_;
  LogPosition position_;
  ReplayClock clock_;
  ViewBuilder view_builder_;
  outputs::ReportPublisher publisher_;
  EventLogger event_logger_;
  Triggers triggers_;
  os::Queue<Message> inbox_{kInboxSize};
  os::Queue<std::function<void()>> trigger_requests_{0};  // apart from the inbox, in which readers get no room
  std::unique_ptr<ledger::Writer> writer_;
  std::unique_ptr<Notifier> notifier_;
  std::unique_ptr<net::HttpServer> server_;
  std::unique_ptr<kernel_log::Follower> follower_;
  std::unique_ptr<gpu::Sampler> sampler_;
  std::unique_ptr<host::HostWatch> host_;
  std::unique_ptr<Replayer> replayer_;
  std::unique_ptr<Kubernetes> kubernetes_;
  std::unique_ptr<slurm::Drainer> drainer_;
  std::unique_ptr<cloud::Poller> poller_;
};

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  const std::string dmi = os::join_path(options.hardware.host_root, "sys/class/dmi/id/product_uuid");
  auto opened = options.replay ? ledger::Ledger::open_in_memory(options.state_dir)
                               : ledger::Ledger::open(options.state_dir, lower(os::read_value(dmi).value_or("")));
  if (!opened) return propagate(opened);
  if (!opened->notice.empty()) os::log("{}", opened->notice);
  Result<std::unique_ptr<alerting::Store>> outbox;
  if (!options.notify.channels.empty())
    outbox = alerting::Store::open(options.replay ? ":memory:" : os::join_path(options.state_dir, "outbox.db"),
                                   alerting::check_agent_item);
  if (!outbox) return propagate(outbox);
  const std::string certificate = options.replay ? "" : os::join_path(options.state_dir, "tls.pem");
  if (!options.tls) options.tls = net::TlsIdentity::self_signed(certificate, options.health.node);
  auto tcp_socket = net::listen_tcp(options.listen);
  if (!tcp_socket) return fail("{}\n  Choose another address with --listen.", tcp_socket.error().message);
  const std::string control_path = control_socket_path(options.state_dir);
  auto control_socket = net::listen_unix(control_path);
  if (!control_socket) {
    os::log("{}\n  Alerts go on, but no command reaches this agent. Mend the disk, and then restart it.",
            control_socket.error().message);
  }
  os::log(
      "node {}: serving http://{}/metrics and the page at /; {}", options.health.node, net::reachable(options.listen),
      options.replay ? "this is a REPLAY, and nothing is stored" : "the state is in " + sanitize(options.state_dir));

  Agent agent(std::move(options), std::move(*opened), std::move(*outbox), std::move(*tcp_socket),
              std::move(control_socket).value_or(os::Fd()));
  agent.run_until(terminated);
  ::unlink(control_path.c_str());
  os::exit_at_the_latest(kMaxShutdownTime);
  return {};
}

}  // namespace gpuwitness::agent
