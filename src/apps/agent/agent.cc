// Wires the sources to health, and health to the outputs.
//
// The thread that calls run() is the health thread. It alone touches the state, and nothing that can block runs on it.
// Each source has a thread of its own, and sends its facts through the inbox. Each output reads the published view.
#include "apps/agent/agent.h"

#include <algorithm>

#include "alerting/alert_tracker.h"
#include "apps/agent/control.h"
#include "apps/agent/event_logger.h"
#include "apps/agent/former_name.h"
#include "apps/agent/kubernetes.h"
#include "apps/agent/notifier.h"
#include "apps/agent/replay_clock.h"
#include "apps/agent/triggers.h"
#include "apps/agent/view_builder.h"
#include "apps/agent/wording.h"
#include "base/text.h"
#include "health/state_json.h"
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
#include "sources/host/bmc_watch.h"
#include "sources/host/host_watch.h"
#include "sources/kernel_log/live/follower.h"
#include "sources/workloads/slurm_jobs.h"

namespace gpuwitness::agent {
namespace {

constexpr size_t kInboxSize = 4;  // small, as one message can hold a thousand kernel events
constexpr size_t kMaxBodyBytes = 65536;
constexpr Duration kMaxShutdownTime = 15s;  // a notification that is under way may take 10 s
// The longest waits of the health thread for a message: as a rule, and when something depends on time passing.
constexpr Duration kMaxIdleTime = 20s;
constexpr Duration kShortTick = 250ms;

// What another thread sends to the health thread.
struct Message {
  std::vector<Fact> facts;
  std::optional<LogPosition> position;  // where the kernel log continues after these facts
  std::optional<Moment> replayed_at;    // the recorded time of a replay's frame
  bool starts_over = false;             // a replay does, so all is forgotten
  // These two are set for an operator's command.
  net::Respond respond;
  std::optional<net::HttpResponse> fixed_response;
};

// What came of the messages of one step.
struct Step {
  health::Changes changes;
  std::vector<ledger::Writer::Stored> responses;  // to commands, which wait until their effect is on disk
  bool has_snapshot = false;
};

// Probes, scrapes and commands are answered at once. Every other reader waits its turn on a separate thread.
bool is_essential(const net::HttpRequest& request) { return request.path == "/healthz" || request.path == "/metrics"; }
bool is_costly(const net::HttpRequest& request) { return request.method == "GET" && !is_essential(request); }

net::HttpResponse busy() { return net::refusal(503, "the agent is busy; try again"); }

class Agent {
 public:
  Agent(Options options, ledger::Ledger::Opened opened, std::unique_ptr<alerting::Store> outbox, os::Fd tcp_socket,
        os::Fd control_socket)
      : options_(std::move(options)),
        state_(std::move(opened.stored.state)),
        position_(std::move(opened.stored.position)),
        view_builder_(std::move(opened.stored.past), options_.compat, 4 * options_.hardware.interval) {
    writer_ = std::make_unique<ledger::Writer>(std::move(opened.ledger), [this](const Result<>& stored) {
      send(LedgerStatus{stored ? "" : stored.error().message});
    });
    // The first report must already know of a reboot.
    const std::string boot = follows_log() ? os::boot_id(options_.hardware.host_root) : "";
    step({{.facts = {boot.empty() ? Fact(Tick{}) : Fact(Boot{boot}), Tick{}}}});
    if (opened.is_lost) step({{.facts = {LedgerLost{}}}});
    if (outbox) {
      notifier_ = std::make_unique<Notifier>(options_.notify, std::move(outbox), publisher_, fact_sink());
    } else {
      step({{.facts = {OutboxStatus{}}}});  // closes an incident about the outbox of an earlier run
    }
    server_ = std::make_unique<net::HttpServer>(
        std::move(tcp_socket), std::move(control_socket),
        [this](const net::HttpRequest& request, const net::Respond& respond) { handle(request, respond); },
        kMaxBodyBytes, options_.tls, is_costly);
    if (follows_log()) start_follower();
    if (options_.replay) {
      start_replayer();
    } else {
      start_on_this_node();
    }
  }

  // A waiting request holds a connection, which must not outlive the server, so all are dropped here. The ledger is
  // written before any source is joined, as one of those may be stuck for good.
  ~Agent() {
    inbox_.close();
    inbox_.take_all();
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
      start_triggers();
      std::vector<Message> messages = inbox_.take_all();
      if (messages.empty()) messages.push_back({.facts = {Tick{}}});
      step(std::move(messages));
    }
  }

 private:
  // A replay brings its own kernel lines, unless a log is named as well.
  bool follows_log() const { return !options_.replay || options_.kernel_log != "none"; }

  // For the other threads. It waits while the inbox is full.
  void send(Fact fact) {
    Message message;
    message.facts.push_back(std::move(fact));  // a list in braces would copy it
    inbox_.push(std::move(message));
  }

  FactSink fact_sink() {
    return [this](Fact fact) { send(std::move(fact)); };
  }

  void start_follower() {
    follower_ = std::make_unique<kernel_log::Follower>(
        kernel_log::make_source(options_.kernel_log, position_), options_.hardware.host_root,
        [this](kernel_log::LogUpdate update) { inbox_.push({std::move(update.facts), std::move(update.position)}); });
  }

  void start_replayer() {
    std::optional<Replayer::Repeat> repeat;
    if (options_.replay_again_after)
      repeat = {*options_.replay_again_after, [this] { inbox_.push({.starts_over = true}); }};
    replayer_ = std::make_unique<Replayer>(
        options_.replay, options_.hardware.interval, !follows_log(),
        [this](std::vector<Fact> facts, Moment at) { inbox_.push({.facts = std::move(facts), .replayed_at = at}); },
        std::move(repeat));
  }

  // Starts the sources and outputs that deal with the real machine, which a replay leaves alone.
  void start_on_this_node() {
    const auto send_with_jobs = [this](Snapshot snapshot) {
      workloads::name_jobs(snapshot, options_.hardware.host_root);
      send(std::move(snapshot));
    };
    const auto pids_on_gpus = [this] {
      std::vector<int> pids;
      const outputs::View view = publisher_.latest();
      for (const GpuReport& gpu : view.report->gpus)
        std::ranges::transform(gpu.processes, std::back_inserter(pids), &Process::pid);
      return pids;
    };
    const Duration interval = options_.hardware.interval;
    sampler_ = std::make_unique<gpu::Sampler>(options_.hardware, send_with_jobs, state_.paused_until.value_or(0ms));
    host_ = std::make_unique<host::HostWatch>(options_.hardware, pids_on_gpus, fact_sink());
    bmc_ = std::make_unique<host::BmcWatch>(options_.hardware, fact_sink());
    kubernetes_ = std::make_unique<Kubernetes>(options_.kube, fact_sink(), publisher_);
    if (options_.slurm)
      drainer_ = std::make_unique<slurm::Drainer>(*options_.slurm, 2 * interval, fact_sink(), publisher_);
    if (options_.notices) poller_ = std::make_unique<cloud::Poller>(*options_.notices, 4 * interval, fact_sink());
  }

  // Drills and expiry end by the clock alone. A replay's clock runs at its own speed, so it is read often.
  Duration time_to_tick() const {
    const auto deadline = health::time_to_next_deadline(state_, options_.health, clock_.now());
    const bool ticks_often = !triggers_.empty() || (deadline && options_.replay);
    return std::min(deadline.value_or(kMaxIdleTime), ticks_often ? kShortTick : kMaxIdleTime);
  }

  void start_triggers() {
    for (std::function<void()>& answer : trigger_requests_.take_all()) {
      triggers_.add(std::move(answer), os::now().uptime);
      sampler_->observe_soon();
      host_->observe_soon();
    }
  }

  // Answers from the published view, so any thread may call it.
  net::HttpResponse serve(const net::HttpRequest& request) const {
    outputs::View view = publisher_.latest();
    if (notifier_) view.channels = notifier_->status();
    view.former_name = options_.former_name;
    const bool trusted = http::is_trusted(request, options_.token);
    view.reader = trusted ? outputs::Reader::kTrusted : outputs::Reader::kPublic;
    // A scrape is spared the copy. Its series hold nothing private but some arguments, which `view.reader` hides.
    if (!trusted && is_costly(request)) view = http::redacted(std::move(view), request);
    if (request.method == "GET" && request.path == "/api/v1/wording")
      return serve_wording(request, view, trusted ? state_dir_ : "");
    return http::serve(request, view, publisher_.is_stalled());
  }

  // Runs on any of the server's threads.
  void handle(const net::HttpRequest& request, const net::Respond& respond) {
    if (auto command = read_command(request, options_.token, *publisher_.latest().report))
      return queue_command(std::move(*command), respond);
    if (!compat::is_trigger(request) || options_.replay) return respond(serve(request));
    const bool queued = trigger_requests_.try_push([this, request, respond] { respond(serve(request)); });
    if (!queued) respond(busy());
  }

  void queue_command(CommandOrRefusal command, const net::Respond& respond) {
    if (!command) return respond(command.error());
    if (options_.replay && std::holds_alternative<Pause>(command->fact))
      return respond(net::refusal(409, "this is a replay, which uses no GPU; there is nothing to pause"));
    const bool queued = inbox_.try_push({.facts = {std::move(command->fact)},
                                         .respond = respond,
                                         .fixed_response = std::move(command->fixed_response)});
    if (!queued) respond(busy());
  }

  // One turn of the health thread. The report is published before it is stored, so a slow disk delays no alert.
  void step(std::vector<Message> messages) {
    Step step;
    for (Message& message : messages) apply(message, step);
    publish(step.changes);
    store(step);
    if (sampler_) sampler_->pause_until(state_.paused_until.value_or(0ms));
    if (sampler_ && step.changes.wants_observation) sampler_->observe_soon();
    // An answer from a GPU is evidence of repair only if asking it has logged nothing new.
    const bool waits_for_log = !state_.open.empty() || !state_.live.log_through;
    if (follower_ && step.has_snapshot && waits_for_log) follower_->catch_up();
  }

  void apply(Message& message, Step& step) {
    if (message.starts_over) {
      state_ = {};
      view_builder_ = ViewBuilder({}, options_.compat, 4 * options_.hardware.interval);
    }
    if (message.replayed_at) {
      clock_.set(*message.replayed_at);
    } else if (options_.replay) {
      clock_.restamp(message.facts);
    }
    const Moment now = message.replayed_at.value_or(clock_.now());
    for (const Fact& fact : message.facts) {
      auto reply = health::apply(state_, options_.health, fact, now, step.changes);
      if (std::holds_alternative<Snapshot>(fact)) step.has_snapshot = true;
      triggers_.note(fact);
      if (!message.respond) continue;
      step.responses.emplace_back([respond = message.respond, fixed = message.fixed_response,
                                   reply](const Result<>& stored) { respond(command_response(fixed, reply, stored)); });
    }
    if (message.position) position_ = *message.position;
  }

  void publish(health::Changes& changes) {
    const outputs::View& view =
        view_builder_.update(health::make_report(state_, options_.health, clock_.now()), changes, os::now().uptime);
    publisher_.publish(view);
    if (kubernetes_ && !changes.opened.empty()) kubernetes_->refresh_pods();
    triggers_.answer_due(os::now().uptime);
    event_logger_.log_decisions(std::move(changes.decisions));
    if (options_.watcher) {
      options_.watcher(*view.report, changes);
    } else {
      event_logger_.log_changes(*view.report, changes, state_.live.observed_at.has_value());
    }
  }

  // On a healthy node most steps change nothing that is stored. The state is then not copied, and the writer sleeps on.
  // It needs no reminder of a commit that has failed, as it tries again by itself.
  void store(Step& step) {
    History past{std::move(step.changes.closed), std::move(step.changes.events), std::move(step.changes.readings)};
    const bool has_history = !past.incidents.empty() || !past.events.empty() || !past.changes.empty();
    if (has_history || !step.responses.empty() || position_ != submitted_position_) {
      submitted_image_.reset();  // a storm should not pay for an image in each step
    } else {
      std::string image = health::stored_image(state_);
      if (image == submitted_image_) return;
      submitted_image_ = std::move(image);
    }
    submitted_position_ = position_;
    writer_->submit({state_, position_, std::move(past)}, std::move(step.responses));
  }

  // Any thread may read these two.
  const Options options_;
  const std::string state_dir_ = os::real_path(options_.state_dir);

  // Only the health thread uses these.
  health::State state_;
  LogPosition position_;
  std::optional<std::string> submitted_image_;  // of the state that the writer was last given, if it is known
  LogPosition submitted_position_;
  ReplayClock clock_;
  ViewBuilder view_builder_;
  EventLogger event_logger_;
  Triggers triggers_;

  // The thread-safe ways out of the health thread and into it.
  outputs::ReportPublisher publisher_;
  os::Queue<Message> inbox_{kInboxSize};
  os::Queue<std::function<void()>> trigger_requests_{0};  // not in the inbox, where readers could crowd out commands

  // Each of these has threads that use the members above, so they come last and are destroyed first. The server also
  // uses the notifier. One that is not needed stays null.
  std::unique_ptr<ledger::Writer> writer_;
  std::unique_ptr<Notifier> notifier_;
  std::unique_ptr<net::HttpServer> server_;
  std::unique_ptr<kernel_log::Follower> follower_;
  std::unique_ptr<gpu::Sampler> sampler_;
  std::unique_ptr<host::HostWatch> host_;
  std::unique_ptr<host::BmcWatch> bmc_;
  std::unique_ptr<Replayer> replayer_;
  std::unique_ptr<Kubernetes> kubernetes_;
  std::unique_ptr<slurm::Drainer> drainer_;
  std::unique_ptr<cloud::Poller> poller_;
};

}  // namespace

Result<> run(Options options) {
  const os::Fd terminated = os::catch_termination();
  options.health.explains_decisions = os::logs_debug();
  const std::string dmi = os::join_path(options.hardware.host_root, "sys/class/dmi/id/product_uuid");
  const std::string machine = lower(os::read_value(dmi).value_or(""));
  auto opened = options.replay ? ledger::Ledger::open_in_memory(options.state_dir)
                               : ledger::Ledger::open(options.state_dir, machine);
  if (!opened) return propagate(opened);
  if (!opened->notice.empty()) os::log("{}", opened->notice);
  if (!options.replay)
    options.former_name = note_node_name(options.state_dir, options.health.node, machine, os::now().wall);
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
