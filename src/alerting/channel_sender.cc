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
constexpr Duration kMaxBackoff = 30s;
constexpr Duration kMisconfiguredRetry = 5min;
constexpr Duration kMaxBlockTime = 1h;
constexpr size_t kDigestFrom = 10;  // notifications waiting
constexpr size_t kMaxDigestBytes = 200;
constexpr size_t kMaxWaiting = 10000;

Time from_text(std::string_view text) { return Time(Duration(parse_integer<int64_t>(text).value_or(0))); }

}  // namespace

ChannelSender::ChannelSender(Channel channel, Language language, Store& store)
    : channel_(std::move(channel)), language_(language), store_(store), status_{.name = channel_.name} {
  for (auto& [number, notification] : store_.load("card/" + channel_.name + "/")) {
    const bool is_reminder = notification.starts_with(R"({"news":"reminder")");
    waiting_.push_back({parse_integer<uint64_t>(number).value_or(0), std::move(notification), is_reminder});
    released_ = next_number_ = waiting_.back().number + 1;
  }
  // A list of Unix milliseconds: the end of a block, then the latest attempts. A restart must not reset the limits.
  for (const auto& [rest, list] : store_.load("pace/" + channel_.name + "/")) {
    for (const std::string_view time : split(before(after(list, "["), "]"), ",")) attempts_.push_back(from_text(time));
    blocked_until_ = attempts_.front();
    attempts_.pop_front();
  }
  thread_ = std::jthread([this] { run(); });
}

std::string ChannelSender::key(uint64_t number) const { return fmt::format("card/{}/{:020}", channel_.name, number); }

void ChannelSender::reserve(const std::vector<Notification>& notifications, Store::Edits& edits) {
  const std::lock_guard lock(mutex_);
  for (const Notification& notification : notifications) {
    if (waiting_.size() >= kMaxWaiting) {
      auto victim = std::ranges::find_if(waiting_, &Waiting::is_reminder);
      if (victim == waiting_.end()) victim = waiting_.begin();
      edits[key(victim->number)] = std::nullopt;
      waiting_.erase(victim);
      ++status_.dropped;
    }
    waiting_.push_back({next_number_++, to_json_text(notification), notification.type == NotificationType::kReminder});
    edits[key(waiting_.back().number)] = waiting_.back().notification;
  }
}

void ChannelSender::release() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(released_, next_number_) != next_number_) news_.set();
}

ChannelStatus ChannelSender::status() const {
  const std::lock_guard lock(mutex_);
  ChannelStatus status = status_;
  status.waiting = waiting_.size();
  return status;
}

Time ChannelSender::next_turn(Time now) const {
  const Pace pace = pace_of(channel_.service);
  Time turn = std::max(retry_at_, blocked_until_);
  if (!attempts_.empty()) {
    const bool crowded = attempts_.size() >= pace.free_per_minute;
    turn = std::max(turn,
                    attempts_.back() + (crowded ? Duration(1min) / static_cast<int>(pace.free_per_minute) : pace.gap));
  }
  return turn - now > kMaxBlockTime ? now : turn;  // the clock was set back
}

void ChannelSender::run() {
  while (!stop_.is_set()) {
    // A wrong secret may have been mended at the service, and a new notification should not wait to find out.
    if (news_.consume() && misconfigured_) retry_at_ = {};
    const Time now = os::now().wall;
    std::erase_if(attempts_, [&](Time attempt) { return now - attempt > 1min || attempt > now; });
    bool any = false;
    {
      const std::lock_guard lock(mutex_);
      any = !waiting_.empty() && waiting_.front().number < released_;
    }
    if (any && next_turn(now) <= now) {
      attempt(now);
    } else {
      os::wait_for_input({stop_.fd(), news_.fd()}, any ? next_turn(now) - now : 24h);
    }
  }
}

std::vector<Notification> ChannelSender::next_notifications(Time now, std::vector<uint64_t>& numbers) {
  const std::lock_guard lock(mutex_);
  // Attempts that failed use up the allowance too, but are no reason to squeeze a few notifications together.
  const bool crowded = attempts_.size() >= pace_of(channel_.service).free_per_minute && failures_ == 0;
  const bool digest = refusals_ == 0 && (crowded || waiting_.size() >= kDigestFrom);
  std::vector<Notification> notifications;
  for (const Waiting& one : waiting_) {
    if (one.number >= released_ || notifications.size() >= (digest ? kMaxDigestBytes : 1)) break;
    auto read = from_json_text<Notification>(one.notification);
    if (!read && failures_ == 0) os::log("a card in the outbox cannot be read: {}", sanitize(one.notification, 500));
    Notification notification =
        std::move(read).value_or(Notification{.node = "?", .since = now, .at = now, .alert = "an unreadable card"});
    notifications.push_back(refusals_ > 0 ? stripped(std::move(notification)) : std::move(notification));
    numbers.push_back(one.number);
  }
  return notifications;
}

void ChannelSender::attempt(Time now) {
  std::vector<uint64_t> numbers;
  Channel channel = channel_;
  if (refusals_ > 0) channel.pages = {};  // a service may take a link for unsafe
  const Request request = make_request(channel, next_notifications(now, numbers), language_, now);
  const auto reply = net::post(request.url, "application/json; charset=utf-8", request.body, kTimeout);
  now = os::now().wall;
  if (reply) attempts_.push_back(now);
  settle(reply ? read_reply(channel_, *reply) : Outcome{Outcome::Result::kTryAgain, reply.error().message},
         std::span(numbers).first(request.notifications), now);
}

void ChannelSender::settle(const Outcome& outcome, std::span<const uint64_t> numbers, Time now) {
  using enum Outcome::Result;
  const bool delivered = outcome.result == kDelivered;
  const bool given_up = outcome.result == kContentRefused && ++refusals_ > 1;
  misconfigured_ = outcome.result == kMisconfigured;
  if (outcome.result == kRateLimited) blocked_until_ = now + outcome.wait;
  retry_at_ = delivered || outcome.result == kContentRefused ? now
              : misconfigured_                               ? now + kMisconfiguredRetry
                               : now + std::min<Duration>(500ms * (1 << failures_), kMaxBackoff);
  failures_ = delivered ? 0 : std::min(failures_ + 1, 10);

  std::string times = fmt::format("[{}", blocked_until_.time_since_epoch().count());
  for (const Time attempt : attempts_) times += fmt::format(",{}", attempt.time_since_epoch().count());
  Store::Edits edits = {{"pace/" + channel_.name + "/times", times + "]"}};
  const std::string problem = delivered ? "" : outcome.problem;
  bool changed = false;
  {
    const std::lock_guard lock(mutex_);
    if (delivered || given_up) {
      refusals_ = 0;
      for (const uint64_t number : numbers) edits[key(number)] = std::nullopt;
      std::erase_if(waiting_, [&](const Waiting& one) { return one.number <= numbers.back(); });
      (delivered ? status_.delivered : status_.dropped) += numbers.size();
    }
    if (!delivered) ++status_.failures;
    changed = std::exchange(status_.problem, problem) != problem;
  }
  std::ignore = store_.write(edits);
  if (given_up) os::log("{} refused a card even without its details, so it is dropped: {}", channel_.name, problem);
  if (changed && delivered) os::log("{} takes cards again", channel_.name);
  if (changed && !delivered && !given_up) {
    os::log("{} did not take a card, which stays in the outbox: {}{}", channel_.name, problem,
            misconfigured_ ? "\n  Check its URL, its secret and this machine's clock." : "");
  }
}

}  // namespace gpuwitness::alerting
