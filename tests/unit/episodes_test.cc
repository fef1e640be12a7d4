#include "alerting/alert_tracker.h"
#include "alerting/message.h"
#include "judge/fake_node.h"
#include "outputs/compat/gpud/set_healthy.h"

namespace gpuwitness {
namespace {

TEST(AlertTracker, AnIncidentThatOpensAndClosesBetweenTwoLooksIsToldOnce) {
  FakeNode node = FakeNode::running();
  node.log(xid(0, 119));
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  alerting::AlertTracker tracker({}, 30min);
  const auto look = [&] {
    node.now = node.now + 1s;
    std::vector<std::string_view> type;
    for (const auto& notification : tracker.evaluate(node.report(), node.changes.closed, node.now.wall).notifications)
      type.push_back(name(notification.type));
    return type;
  };
  EXPECT_TRUE(look().empty()) << "what closed before the start is no news";

  node.log(xid(1, 119));
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  look();  // waits for the rest of a burst
  EXPECT_EQ(look(), (std::vector<std::string_view>{"firing", "closed"}));
  EXPECT_TRUE(look().empty());
}

TEST(AlertTracker, StillDegradedWarnsOfAFaultThatWasLost) {
  FakeNode node = FakeNode::running();
  alerting::AlertTracker tracker({}, 30min);
  node.log(xid(0, 4242));
  const Report degraded = node.report();
  node.log(xid(0, 119));
  tracker.evaluate(node.report(), {}, node.now.wall);
  ASSERT_EQ(tracker.evaluate(node.report(), {}, node.now.wall + 1s).notifications.size(), 1);

  const auto notifications = tracker.evaluate(degraded, {}, node.now.wall + 2s).notifications;
  ASSERT_EQ(notifications.size(), 1);
  EXPECT_EQ(notifications[0].type, alerting::NotificationType::kStillDegraded);
  ASSERT_EQ(notifications[0].unproven.size(), 1);
  EXPECT_EQ(notifications[0].unproven[0].code, 119);
}

TEST(AlertTracker, ALongEpisodeStillKnowsWhatWasClosedByHand) {
  FakeNode node = FakeNode::running();
  alerting::AlertTracker tracker({}, 30min);
  std::vector<alerting::Notification> notifications;
  const auto look = [&] {
    for (int twice = 0; twice < 2; ++twice) {
      node.now = node.now + 1s;
      for (auto& notification : tracker.evaluate(node.report(), node.changes.closed, node.now.wall).notifications)
        notifications.push_back(notification);
    }
  };
  node.log("nfs: server first not responding");
  for (int flap = 0; flap < 70; ++flap) {
    node.log("nfs: server second not responding");
    look();
    node.log("nfs: server second OK");
  }
  node.log(kFatalSxid);
  look();
  ASSERT_TRUE(node.tell(compat::resolve_components({.component = "sxid"}, node.report())));
  look();
  EXPECT_EQ(notifications.back().unproven.size(), 1);
  node.log("nfs: server first OK");
  look();
  EXPECT_EQ(notifications.back().type, alerting::NotificationType::kClosed);
}

TEST(Notifications, TheWarningNamesItsFaultAndSurvivesADigest) {
  const alerting::Notification repaired{.type = alerting::NotificationType::kStillDegraded, .node = "a"};
  alerting::Notification doubted = repaired;
  doubted.unproven = {{.kind = Kind::kXid, .code = 79, .index = 1}};
  const auto notifications = alerting::merged_by_node({repaired, doubted});
  const std::string warning = "May still be broken, as nothing shows a repair of: GPU 1 Xid 79";
  EXPECT_EQ(alerting::compose(notifications, alerting::Language()).lines.at(0), warning);
  EXPECT_EQ(alerting::compose(std::vector{repaired, doubted}, alerting::Language()).lines,
            (std::vector<std::string>{"Still degraded: a", "Still degraded: a. " + warning}));
}

TEST(Notifications, AWithdrawnNoticeAndADrillNeedNoRepair) {
  EXPECT_TRUE(alerting::may_be_unrepaired({.closed_by = ClosedBy::kOperator}));
  EXPECT_FALSE(alerting::may_be_unrepaired({.closed_by = ClosedBy::kCancelled}));
  EXPECT_FALSE(alerting::may_be_unrepaired({.drill = true, .closed_by = ClosedBy::kOperator}));
}

}  // namespace
}  // namespace gpuwitness
