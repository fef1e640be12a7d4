// The limits on what waits, which a running program empties too fast to reach.
#include <gtest/gtest.h>

#include <future>

#include "alerting/channel_sender.h"
#include "apps/gateway/alerts/inbox.h"

namespace gpuwitness {
namespace {

TEST(Backlog, AFullOutboxDropsAReminderBeforeAnyNews) {
  const auto store = alerting::Store::open(":memory:").value();
  alerting::ChannelSender sender({.name = "webhook"}, alerting::Language(), *store);
  std::vector<alerting::Notification> cards(10001, {.type = alerting::NotificationType::kFiring});
  for (size_t i = 0; i < cards.size(); ++i) cards[i].node = std::to_string(i);
  cards[7].type = alerting::NotificationType::kReminder;
  alerting::Store::Edits edits;
  sender.enqueue(cards, edits);
  EXPECT_EQ(sender.status().waiting, 10000);
  EXPECT_EQ(sender.status().dropped, 1);
  EXPECT_FALSE(edits.at("card/webhook/00000000000000000007"));
}

TEST(Backlog, AFullInboxAsksEachSenderToTryAgainInItsOwnWay) {
  const auto store = alerting::Store::open(":memory:").value();
  gateway::Inbox inbox(*store, {}, {});
  const auto status_of = [&](const char* path, const std::string& body) {
    const auto status = std::make_shared<std::promise<int>>();
    inbox.receive({.method = "POST", .path = path, .body = body},
                  [status](const net::HttpResponse& response) { status->set_value(response.status); });
    return status->get_future().get();
  };
  std::string many = R"({"alerts":[{"labels":{}})";
  for (int alert = 1; alert < 10000; ++alert) many += R"(,{"labels":{}})";
  many += "]}";
  for (int webhook = 0; webhook < 10; ++webhook) ASSERT_EQ(status_of("/alertmanager", many), 200);
  EXPECT_EQ(status_of("/alertmanager", many), 503);
  EXPECT_EQ(status_of("/nightingale", std::string((64 << 20) + 1, ' ')), 429);
  alerting::Store::Edits edits;
  EXPECT_EQ(inbox.take_all(edits).size(), 10);
  EXPECT_EQ(status_of("/alertmanager", many), 200);
}

TEST(Backlog, CommandsHaveRoomBesideTheSourcesAndNeverWait) {
  os::Queue<int> queue(1);
  queue.push(0);
  for (int command = 0; command < 64; ++command) ASSERT_TRUE(queue.try_push(command));
  EXPECT_FALSE(queue.try_push(64));
}

}  // namespace
}  // namespace gpuwitness
