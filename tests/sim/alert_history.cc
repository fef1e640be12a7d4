// One GPU's life, told to the agent's and the gateway's trackers of alerts. The gateway's webhooks come late, twice or
// never, its store lags and gives failed and partial answers, and a healthy namesake has repairs of its own to show.
#include "alert_world.h"
#include "alerting/alert_tracker.h"
#include "apps/gateway/alerts/alert_tracker.h"
#include "base/text.h"
#include "simulation.h"

namespace gpuwitness::sim {
namespace {

using alerting::Notification;
using alerting::NotificationType;

constexpr Duration kScrapeInterval = 15s;
constexpr int kEventfulScrapes = 30;
constexpr int kQuietScrapes = 14;
constexpr Duration kRepeat = 2min;

constexpr std::string_view kUnprovenRecovery = "no \"recovered\" without a repair of each fault";
constexpr std::string_view kPartialGoodNews = "no good news from a failed or partial answer";
constexpr std::string_view kLastWordIsTrue = "the last notification is true in the end";
constexpr std::string_view kLagDoesNoHarm = "a lag alone costs neither details nor contact";

// What one reader has been told.
struct Reader {
  std::optional<Notification> last;
  std::optional<Time> told_since;  // of the first notification after the latest that was final
};

class AlertHistory {
 public:
  AlertHistory(uint64_t seed, Tally& tally, std::string* story) : dice_(seed), tally_(tally), story_(story) {}

  void live() {
    tell(fmt::format("{} history; the store lags {}", is_rough_ ? "a rough" : "a smooth", format_duration(lag_)));
    for (int scrape = -5; scrape < kEventfulScrapes + kQuietScrapes; ++scrape) {
      now_ += kScrapeInterval;
      is_settling_ = scrape < 0 || scrape >= kEventfulScrapes;
      if (is_settling_) is_dark_ = false;
      if (!is_settling_ && dice_.percent(35)) happen();
      run_agent();
      now_ += 1s;
      scrape_and_alert();
      run_gateway();
    }
    check_last_word(gateway_reader_, "gateway");
    check_last_word(agent_reader_, "agent");
  }

 private:
  void tell(const std::string& what) {
    if (story_ != nullptr) *story_ += fmt::format("{:5} {}\n", (now_ - kStart) / 1s, what);
  }

  bool mishap(int percent) { return is_rough_ && !is_settling_ && dice_.percent(percent); }

  void happen() {
    constexpr int kCodes[] = {119, 79, 63, 92};
    const int code = kCodes[dice_.below(4)];
    const int event = dice_.below(is_rough_ ? 12 : 10);
    if (event < 4) machine_.open(code, false, now_);
    if (event == 4) machine_.open(119, true, now_);
    if (event >= 5 && event < 8) machine_.close(ClosedBy::kReboot, event > 5, now_);
    if (event == 8) machine_.close(ClosedBy::kOperator, false, now_);
    if (event == 9) {
      namesake_.open(code, false, now_ - 1ms);
      namesake_.close(ClosedBy::kReboot, true, now_);
    }
    if (event == 10) machine_.lose_ledger(now_);
    if (event == 11) is_dark_ = !is_dark_;
    tell(fmt::format("event {} with Xid {}: {}{}", event, code, name(machine_.health()), is_dark_ ? ", dark" : ""));
  }

  void run_agent() {
    if (mishap(20)) return;  // it may skip reports
    for (const Duration delay : {0ms, alerting::AlertTracker::kBurst}) {
      for (const Notification& notification :
           agent_.evaluate(machine_.report(now_), machine_.records, now_ + delay).notifications) {
        if (!notification.drill) check(notification, agent_reader_, "agent", now_ - 1ms);
      }
    }
  }

  // A dark node's alerts resolve, as they do when Prometheus is down.
  void scrape_and_alert() {
    std::vector<gateway::Sample> samples;
    if (!is_dark_) machine_.scrape(now_, samples);
    namesake_.scrape(now_, samples);
    store_.add(now_, std::move(samples));

    const Health level = is_dark_ ? Health::kHealthy : machine_.health();
    std::vector<gateway::Alert> news;
    if (firing_ && firing_->severity != level) {
      firing_->firing = false;
      news.push_back(*std::exchange(firing_, std::nullopt));
    }
    if (level != Health::kHealthy && (!firing_ || is_settling_ || dice_.percent(15))) {
      firing_ = firing_.value_or(gateway::Alert{.name = level == Health::kUnhealthy ? "GpuUnhealthy" : "GpuDegraded",
                                                .node = "n",
                                                .subject = {kFaultyGpu},
                                                .severity = level,
                                                .starts = now_,
                                                .cluster = {{"cluster", "a"}}});
      news.push_back(*firing_);
    }
    send(news);
  }

  void send(const std::vector<gateway::Alert>& news) {
    gateway::Delivery delivery{.alerts = std::exchange(late_, {})};
    for (const gateway::Alert& alert : news) {
      if (mishap(20)) late_.push_back(alert);
      if (!mishap(20)) delivery.alerts.push_back(alert);
    }
    for (const gateway::Alert& alert : delivery.alerts)
      tell(fmt::format("  {} {}, of {}", alert.name, alert.firing ? "firing" : "resolved",
                       (alert.starts - kStart) / 1s));
    gateway_.receive(delivery, now_);
  }

  // Parts of a partial answer are missing, and it says so.
  void spoil(gateway::Answer& answer) {
    if (mishap(8)) {
      answer = gateway::Answer::failure("down");
    } else if (mishap(8)) {
      answer.coverage = gateway::Coverage::kPartial;
      std::erase_if(answer.samples, [&](const gateway::Sample&) { return dice_.percent(40); });
    }
  }

  struct Reply {
    gateway::AlertTracker::Job job;
    gateway::Facts facts;
    Time visible_until;
  };

  void run_gateway() {
    for (Reply& reply : std::exchange(slow_replies_, {})) take(reply);
    for (int round = 0; round < 2; ++round) {
      for (gateway::AlertTracker::Job& job : gateway_.due_jobs(now_)) {
        Reply reply{job, store_.look_up(job.lookup, now_), store_.visible_until(now_)};
        spoil(reply.facts.current);
        if (reply.facts.history) spoil(*reply.facts.history);
        if (mishap(10)) {
          slow_replies_.push_back(std::move(reply));
        } else {
          take(reply);
        }
      }
    }
    if (mishap(3)) restart_gateway();
  }

  void restart_gateway() {
    tell("  the gateway restarts");
    for (const auto& [key, body] : gateway_.take_edits(now_))
      stored_[key.substr(gateway::AlertTracker::kPrefix.size())] = body.value();
    slow_replies_.clear();
    gateway_ = gateway::AlertTracker({.repeat = kRepeat}, stored_, {});
  }

  void take(Reply& reply) {
    const auto is_whole = [](const gateway::Answer& answer) { return answer.coverage == gateway::Coverage::kComplete; };
    const bool is_complete = is_whole(reply.facts.current) && reply.facts.history && is_whole(*reply.facts.history);
    for (const Notification& notification : gateway_.evaluate(reply.job, std::move(reply.facts), now_)) {
      check(notification, gateway_reader_, "gateway", reply.visible_until);
      const bool is_good_news = is_final(notification.type) || notification.type == NotificationType::kStillDegraded;
      if (is_good_news && !is_complete) throw Violation{kPartialGoodNews, std::string(name(notification.type))};
      const bool lacks_details = notification.type == NotificationType::kFiring && notification.incidents.empty();
      if (!is_rough_ && (lacks_details || notification.type == NotificationType::kContactLost))
        throw Violation{kLagDoesNoHarm, std::string(name(notification.type))};
    }
  }

  bool is_followed_by_repair(const Fault& fault) const {
    return std::ranges::any_of(machine_.faults, [&](const Fault& other) {
      return other.is_repaired() && other.incident.code == fault.incident.code && other.ended >= fault.incident.opened;
    });
  }

  void check(const Notification& notification, Reader& reader, std::string_view who, Time visible_until) {
    tell(fmt::format("    {}: {} {}{}", who, name(notification.type), name(notification.severity),
                     notification.drill ? " drill" : ""));
    ++tally_[fmt::format("{} {}", who, name(notification.type))];
    reader.told_since = reader.told_since.value_or(now_);
    for (const Fault& fault : machine_.faults) {
      // The agent has only itself to go by.
      const bool was_named = who == "gateway" || std::ranges::count(named_by_agent_, fault.incident.id) > 0;
      const bool was_shown =
          fault.first_scraped && fault.first_scraped <= visible_until && fault.last_scraped >= reader.told_since;
      const bool is_doubtful = was_named && was_shown && !fault.incident.drill && !is_followed_by_repair(fault);
      const bool is_hidden =
          notification.type == NotificationType::kDrillEnded && fault.incident.severity == Health::kUnhealthy;
      if (is_doubtful && (notification.type == NotificationType::kRecovered || is_hidden))
        throw Violation{kUnprovenRecovery, fmt::format("the {} passes over Xid {}", who, *fault.incident.code)};
    }
    if (who == "agent") {
      for (const Incident& incident : notification.incidents) named_by_agent_.push_back(incident.id);
    }
    if (is_final(notification.type)) reader.told_since.reset();
    reader.last = notification;
  }

  void check_last_word(const Reader& reader, std::string_view who) const {
    std::vector<Incident> open = machine_.open_incidents();
    if (who == "agent") std::erase_if(open, [](const Incident& incident) { return incident.drill; });
    const alerting::Urgency truth = alerting::urgency_of(open);
    const bool is_told_as_open = reader.last && !is_final(reader.last->type);
    const Health told = is_told_as_open ? reader.last->severity : Health::kHealthy;
    const bool hides_real_fault = is_told_as_open && reader.last->drill && !truth.is_drill &&
                                  reader.last->type != NotificationType::kStillDegraded;
    if (told != truth.severity || hides_real_fault ||
        (is_told_as_open && reader.last->type == NotificationType::kContactLost))
      throw Violation{kLastWordIsTrue,
                      fmt::format("the {} says {}, and it is {}", who, name(told), name(truth.severity))};
  }

  static constexpr Time kStart{1780000000s};

  Dice dice_;
  Tally& tally_;
  std::string* story_;
  Time now_ = kStart;
  const bool is_rough_ = dice_.percent(75);
  const Duration lag_ = 30s * dice_.below(3);
  bool is_settling_ = true;
  bool is_dark_ = false;

  Machine machine_{"a", "GPU-a"};
  Machine namesake_{"b", "GPU-b"};
  LaggingStore store_{lag_};
  std::optional<gateway::Alert> firing_;
  std::vector<gateway::Alert> late_;

  alerting::AlertTracker agent_{{}, kRepeat};
  std::vector<std::string> named_by_agent_;
  Reader agent_reader_;

  gateway::AlertTracker gateway_{{.repeat = kRepeat}, {}, {}};
  gateway::AlertTracker::Stored stored_;
  std::vector<Reply> slow_replies_;
  Reader gateway_reader_;
};

}  // namespace

std::optional<Violation> live_alerts(uint64_t seed, Tally& tally, std::string* story) {
  try {
    AlertHistory(seed, tally, story).live();
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation;
  }
}

}  // namespace gpuwitness::sim
