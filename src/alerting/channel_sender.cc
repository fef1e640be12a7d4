#include "alerting/channel_sender.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "platform/net/http_client.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::alerting {
namespace {

constexpr Duration kTimeout = 10s;
constexpr Duration kFirstBackoff = 500ms;
constexpr Duration kMaxBackoff = 30s;
constexpr int kMaxDoublings = 10;
constexpr Duration kMisconfiguredRetry = 5min;
constexpr Duration kMaxBlockTime = 1h;
constexpr size_t kMinQueuedForDigest = 10;
constexpr size_t kMaxDigestNotifications = 200;
constexpr size_t kMaxQueued = 10000;

Time from_unix_milliseconds(std::string_view text) { return Time(Duration(parse_integer<int64_t>(text).value_or(0))); }

}  // namespace

ChannelSender::ChannelSender(Channel channel, Language language, Store& store)
    : channel_(std::move(channel)), language_(language), store_(store), status_{.name = channel_.name} {
  load_queue();
  load_pace();
  worker_.start([this] { run(); });
}

std::string ChannelSender::key(uint64_t number) const {
  return fmt::format("{}{}/{:020}", kPrefix, channel_.name, number);
}

std::string ChannelSender::pace_prefix() const { return fmt::format("pace/{}/", channel_.name); }

void ChannelSender::load_queue() {
  for (auto& [number, json] : store_.load(fmt::format("{}{}/", kPrefix, channel_.name))) {
    const auto notification = from_json_text<Notification>(json);
    const bool is_reminder = notification && notification->type == NotificationType::kReminder;
    queue_.push_back({parse_integer<uint64_t>(number).value_or(0), std::move(json), is_reminder});
    next_number_ = queue_.back().number + 1;
  }
  first_held_number_ = next_number_;
}

// A restart must not reset the service's limits. They are stored as a list of Unix milliseconds: `blocked_until_`,
// then `attempts_`.
void ChannelSender::load_pace() {
  for (const auto& [name, list] : store_.load(pace_prefix())) {
    for (const std::string_view time : split(before(after(list, "["), "]"), ","))
      attempts_.push_back(from_unix_milliseconds(time));
    blocked_until_ = attempts_.front();
    attempts_.pop_front();
  }
}

std::string ChannelSender::pace_json() const {
  std::string list = fmt::format("[{}", blocked_until_.time_since_epoch().count());
  for (const Time attempt : attempts_) list += fmt::format(",{}", attempt.time_since_epoch().count());
  return list + "]";
}

void ChannelSender::enqueue(std::vector<Notification> notifications, Store::Edits& edits) {
  if (!tracks_alerts(channel_.service)) notifications = merged_by_node(std::move(notifications));
  const std::lock_guard lock(mutex_);
  for (const Notification& notification : notifications) {
    if (queue_.size() >= kMaxQueued) drop_least_important(edits);
    queue_.push_back({next_number_++, to_json_text(notification), notification.type == NotificationType::kReminder});
    edits[key(queue_.back().number)] = queue_.back().json;
  }
}

// The oldest reminder, or failing that the oldest of all. The caller holds the lock.
void ChannelSender::drop_least_important(Store::Edits& edits) {
  auto dropped = std::ranges::find_if(queue_, &Queued::is_reminder);
  if (dropped == queue_.end()) dropped = queue_.begin();
  edits[key(dropped->number)] = std::nullopt;
  queue_.erase(dropped);
  ++status_.dropped;
}

void ChannelSender::release() {
  const std::lock_guard lock(mutex_);
  if (first_held_number_ == next_number_) return;
  first_held_number_ = next_number_;
  worker_.wake();
}

ChannelStatus ChannelSender::status() const {
  const std::lock_guard lock(mutex_);
  ChannelStatus status = status_;
  status.waiting = queue_.size();
  return status;
}

void ChannelSender::run() {
  Duration delay = 0ms;
  while (worker_.wait(delay)) {
    // A wrong secret may have been mended at the service, and a new notification should not wait to find out.
    if (worker_.was_woken() && misconfigured_) retry_at_ = {};
    const Time now = os::now().wall;
    std::erase_if(attempts_, [&](Time attempt) { return now - attempt > 1min || attempt > now; });
    delay = has_released() ? next_attempt_at(now) - now : Duration::max();
    if (delay <= 0ms) send_next(now);
  }
}

bool ChannelSender::has_released() const {
  const std::lock_guard lock(mutex_);
  return !queue_.empty() && queue_.front().number < first_held_number_;
}

bool ChannelSender::is_allowance_used() const { return attempts_.size() >= pace_of(channel_.service).free_per_minute; }

Time ChannelSender::next_attempt_at(Time now) const {
  Time earliest = std::max(retry_at_, blocked_until_);
  if (!attempts_.empty()) {
    const Pace pace = pace_of(channel_.service);
    const Duration gap = is_allowance_used() ? Duration(1min) / static_cast<int>(pace.free_per_minute) : pace.gap;
    earliest = std::max(earliest, attempts_.back() + gap);
  }
  const bool clock_was_set_back = earliest - now > kMaxBlockTime;
  return clock_was_set_back ? now : earliest;
}

ChannelSender::Batch ChannelSender::next_batch(Time now) {
  const std::lock_guard lock(mutex_);
  // Attempts that failed use up the allowance too, but are no reason to squeeze a few notifications together.
  const bool is_sending_too_many = is_allowance_used() && failures_in_a_row_ == 0;
  Batch batch{.is_stripped = !queue_.empty() && queue_.front().number == refused_number_};
  const bool as_digest = !batch.is_stripped && !tracks_alerts(channel_.service) &&
                         (is_sending_too_many || queue_.size() >= kMinQueuedForDigest);
  const size_t max_size = as_digest ? kMaxDigestNotifications : 1;
  for (const Queued& queued : queue_) {
    if (queued.number >= first_held_number_ || batch.numbers.size() >= max_size) break;
    auto decoded = from_json_text<Notification>(queued.json);
    if (!decoded && failures_in_a_row_ == 0)
      os::log("a message in the outbox cannot be read: {}", sanitize(queued.json, 500));
    Notification notification = std::move(decoded).value_or(
        Notification{.node = "?", .since = now, .at = now, .alert = "an unreadable message"});
    batch.notifications.push_back(batch.is_stripped ? stripped(std::move(notification)) : std::move(notification));
    batch.numbers.push_back(queued.number);
  }
  return batch;
}

void ChannelSender::send_next(Time now) {
  const Batch batch = next_batch(now);
  if (batch.numbers.empty()) return;  // a full queue has dropped the released ones meanwhile
  Channel channel = channel_;
  if (batch.is_stripped) channel.pages = {};  // a service may take a link for unsafe
  const Request request = make_request(channel, batch.notifications, language_, now);
  const auto reply = net::post(request.url, "application/json; charset=utf-8", request.body, kTimeout);
  const Time answered_at = os::now().wall;
  if (reply) attempts_.push_back(answered_at);
  const Outcome outcome =
      reply ? read_reply(channel_, *reply) : Outcome{Outcome::Result::kTryAgain, reply.error().message};
  os::log_debug("sent {} to {}: {}", counted(request.notifications, "message"), channel_.name,
                outcome.problem.empty() ? "delivered" : outcome.problem);
  schedule_retry(outcome, answered_at);
  record(outcome, std::span(batch.numbers).first(request.notifications));
}

void ChannelSender::schedule_retry(const Outcome& outcome, Time now) {
  using enum Outcome::Result;
  const Duration backoff = std::min(kFirstBackoff * (1 << failures_in_a_row_), kMaxBackoff);
  switch (outcome.result) {
    case kDelivered:
    case kContentRefused:
      retry_at_ = now;
      break;
    case kMisconfigured:
      retry_at_ = now + kMisconfiguredRetry;
      break;
    case kRateLimited:
      blocked_until_ = now + outcome.wait;
      retry_at_ = now + backoff;
      break;
    case kTryAgain:
      retry_at_ = now + backoff;
      break;
  }
  misconfigured_ = outcome.result == kMisconfigured;
  failures_in_a_row_ = outcome.result == kDelivered ? 0 : std::min(failures_in_a_row_ + 1, kMaxDoublings);
}

// Notes a refusal, and brings the store, the queue, the status and the log up to date.
// `numbers` are of the notifications that were sent.
void ChannelSender::record(const Outcome& outcome, std::span<const uint64_t> numbers) {
  const bool delivered = outcome.result == Outcome::Result::kDelivered;
  const bool refused = outcome.result == Outcome::Result::kContentRefused;
  const bool given_up = refused && numbers.front() == refused_number_;
  const bool finished = delivered || given_up;
  if (refused) refused_number_ = numbers.front();

  // The store comes first: whoever finds the queue empty can rely on Store::problem() to cover this write.
  Store::Edits edits = {{pace_prefix() + "times", pace_json()}};
  if (finished) {
    for (const uint64_t number : numbers) edits[key(number)] = std::nullopt;
  }
  std::ignore = store_.write(edits);

  std::unique_lock lock(mutex_);
  if (finished) std::erase_if(queue_, [&](const Queued& queued) { return queued.number <= numbers.back(); });
  if (delivered) status_.delivered += numbers.size();
  if (given_up) status_.dropped += numbers.size();
  if (!delivered) ++status_.failures;
  const bool problem_changed = status_.problem != outcome.problem;
  status_.problem = outcome.problem;
  lock.unlock();

  if (given_up) {
    os::log("{} refused a message even without its details, so it is dropped: {}", channel_.name, outcome.problem);
  } else if (problem_changed && delivered) {
    os::log("{} takes messages again", channel_.name);
  } else if (problem_changed) {
    os::log("{} did not take a message, which stays in the outbox: {}{}", channel_.name, outcome.problem,
            misconfigured_ ? "\n  Check its URL, its secret and this machine's clock." : "");
  }
}

}  // namespace gpuwitness::alerting
