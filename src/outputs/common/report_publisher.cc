#include "outputs/common/report_publisher.h"

#include "platform/os/clock.h"

namespace gpuwitness::outputs {
namespace {

constexpr Duration kStalledAfter = 2min;

}  // namespace

void ReportPublisher::publish(View view) {
  const std::lock_guard lock(mutex_);
  const bool has_incident = !view.report->incidents.empty() || view.closed != view_.closed;
  std::swap(view_, view);  // so that the old one is freed after the lock is released
  published_at_ = os::now().uptime;
  for (const Subscription* subscription : subscriptions_) {
    if (has_incident || !subscription->waits_for_incident_) subscription->published_.set();
  }
}

View ReportPublisher::latest() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

bool ReportPublisher::is_stalled() const {
  const std::lock_guard lock(mutex_);
  return os::now().uptime - published_at_ > kStalledAfter;
}

Subscription::Subscription(ReportPublisher& publisher) : publisher_(publisher) {
  const std::lock_guard lock(publisher_.mutex_);
  publisher_.subscriptions_.push_back(this);
}

Subscription::~Subscription() {
  const std::lock_guard lock(publisher_.mutex_);
  std::erase(publisher_.subscriptions_, this);
}

View Subscription::latest() {
  const std::lock_guard lock(publisher_.mutex_);
  published_.consume();
  waits_for_incident_ = false;
  return publisher_.view_;
}

void Subscription::skip_until_incident() {
  const std::lock_guard lock(publisher_.mutex_);
  waits_for_incident_ = true;
}

}  // namespace gpuwitness::outputs
