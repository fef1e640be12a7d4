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
constexpr Duration kLongestBackoff = 30s;
constexpr Duration kMisconfiguredRetry = 5min;
constexpr Duration kLongestBlock = 1h;
constexpr size_t kDigestFrom = 10;  // cards waiting
constexpr size_t kLargestDigest = 200;
constexpr size_t kMostWaiting = 10000;

Time from_text(std::string_view text) { return Time(Duration(parse_integer<int64_t>(text).value_or(0))); }

}  // namespace

Courier::Courier(Channel channel, Language language, Store& store)
    : channel_(std::move(channel)), language_(language), store_(store), status_{.name = channel_.name} {
  for (auto& [number, card] : store_.load("card/" + channel_.name + "/")) {
    const bool is_reminder = card.starts_with(R"({"news":"reminder")");
    waiting_.push_back({parse_integer<uint64_t>(number).value_or(0), std::move(card), is_reminder});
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

std::string Courier::key(uint64_t number) const { return fmt::format("card/{}/{:020}", channel_.name, number); }

void Courier::reserve(const std::vector<Card>& cards, Store::Edits& edits) {
  const std::lock_guard lock(mutex_);
  for (const Card& card : cards) {
    if (waiting_.size() >= kMostWaiting) {
      auto victim = std::ranges::find_if(waiting_, &Waiting::is_reminder);
      if (victim == waiting_.end()) victim = waiting_.begin();
      edits[key(victim->number)] = std::nullopt;
      waiting_.erase(victim);
      ++status_.dropped;
    }
    waiting_.push_back({next_number_++, to_json_text(card), card.news == News::kReminder});
    edits[key(waiting_.back().number)] = waiting_.back().card;
  }
}

void Courier::release() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(released_, next_number_) != next_number_) news_.raise();
}

ChannelStatus Courier::status() const {
  const std::lock_guard lock(mutex_);
  ChannelStatus status = status_;
  status.waiting = waiting_.size();
  return status;
}

Time Courier::next_turn(Time now) const {
  const Pace pace = pace_of(channel_.service);
  Time turn = std::max(retry_at_, blocked_until_);
  if (!attempts_.empty()) {
    const bool crowded = attempts_.size() >= pace.free_per_minute;
    turn = std::max(turn,
                    attempts_.back() + (crowded ? Duration(1min) / static_cast<int>(pace.free_per_minute) : pace.gap));
  }
  return turn - now > kLongestBlock ? now : turn;  // the clock was set back
}

void Courier::run() {
  while (!stop_.raised()) {
    // A wrong secret may have been mended at the service, and a new card should not wait to find out.
    if (news_.take() && misconfigured_) retry_at_ = {};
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

std::vector<Card> Courier::next_cards(Time now, std::vector<uint64_t>& numbers) {
  const std::lock_guard lock(mutex_);
  // Attempts that failed use up the allowance too, but are no reason to squeeze a few cards together.
  const bool crowded = attempts_.size() >= pace_of(channel_.service).free_per_minute && failures_ == 0;
  const bool digest = refusals_ == 0 && (crowded || waiting_.size() >= kDigestFrom);
  std::vector<Card> cards;
  for (const Waiting& one : waiting_) {
    if (one.number >= released_ || cards.size() >= (digest ? kLargestDigest : 1)) break;
    auto read = from_json_text<Card>(one.card);
    if (!read && failures_ == 0) os::log("a card in the outbox cannot be read: {}", printable(one.card, 500));
    Card card = std::move(read).value_or(Card{.node = "?", .since = now, .at = now, .alert = "an unreadable card"});
    cards.push_back(refusals_ > 0 ? stripped(std::move(card)) : std::move(card));
    numbers.push_back(one.number);
  }
  return cards;
}

void Courier::attempt(Time now) {
  std::vector<uint64_t> numbers;
  Channel channel = channel_;
  if (refusals_ > 0) channel.pages = {};  // a service may take a link for unsafe
  const Request request = make_request(channel, next_cards(now, numbers), language_, now);
  const auto reply = net::post(request.url, "application/json; charset=utf-8", request.body, kTimeout);
  now = os::now().wall;
  if (reply) attempts_.push_back(now);
  settle(reply ? read_reply(channel_, *reply) : Outcome{Outcome::Result::kTryAgain, reply.error().message},
         std::span(numbers).first(request.cards), now);
}

void Courier::settle(const Outcome& outcome, std::span<const uint64_t> numbers, Time now) {
  using enum Outcome::Result;
  const bool delivered = outcome.result == kDelivered;
  const bool given_up = outcome.result == kContentRefused && ++refusals_ > 1;
  misconfigured_ = outcome.result == kMisconfigured;
  if (outcome.result == kRateLimited) blocked_until_ = now + outcome.wait;
  retry_at_ = delivered || outcome.result == kContentRefused ? now
              : misconfigured_                               ? now + kMisconfiguredRetry
                               : now + std::min<Duration>(500ms * (1 << failures_), kLongestBackoff);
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
