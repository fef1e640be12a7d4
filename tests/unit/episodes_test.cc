#include "alerting/alert_tracker.h"
#include "alerting/message.h"
#include "fake_node.h"

namespace gpuwitness {
namespace {

TEST(Episodes, AnIncidentThatOpensAndClosesBetweenTwoLooksIsToldOnce) {
  FakeNode node = FakeNode::running();
  node.log(xid(0, 119));
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  alerting::Episodes episodes({}, 30min);
  const auto look = [&] {
    node.now = node.now + 1s;
    std::vector<std::string_view> news;
    for (const auto& card : episodes.look(node.report(), node.changes.closed, node.now.wall).cards)
      news.push_back(name(card.news));
    return news;
  };
  EXPECT_TRUE(look().empty()) << "what closed before the start is no news";

  node.log(xid(1, 119));
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  look();  // waits for the rest of a burst
  EXPECT_EQ(look(), (std::vector<std::string_view>{"firing", "closed"}));
  EXPECT_TRUE(look().empty());
}

TEST(Episodes, StillDegradedWarnsOfAFaultThatWasLost) {
  FakeNode node = FakeNode::running();
  alerting::Episodes episodes({}, 30min);
  node.log(xid(0, 4242));
  const Report degraded = node.report();
  node.log(xid(0, 119));
  episodes.look(node.report(), {}, node.now.wall);
  ASSERT_EQ(episodes.look(node.report(), {}, node.now.wall + 1s).cards.size(), 1);

  const auto cards = episodes.look(degraded, {}, node.now.wall + 2s).cards;
  ASSERT_EQ(cards.size(), 1);
  EXPECT_EQ(cards[0].news, alerting::News::kStillDegraded);
  ASSERT_EQ(cards[0].unproven.size(), 1);
  EXPECT_EQ(cards[0].unproven[0].code, 119);
}

TEST(Episodes, ALongEpisodeStillKnowsWhatWasClosedByHand) {
  FakeNode node = FakeNode::running();
  alerting::Episodes episodes({}, 30min);
  std::vector<alerting::Card> cards;
  const auto look = [&] {
    for (int twice = 0; twice < 2; ++twice) {
      node.now = node.now + 1s;
      for (auto& card : episodes.look(node.report(), node.changes.closed, node.now.wall).cards) cards.push_back(card);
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
  ASSERT_TRUE(node.tell(SetHealthy{.component = "sxid"}));
  look();
  EXPECT_EQ(cards.back().unproven.size(), 1);
  node.log("nfs: server first OK");
  look();
  EXPECT_EQ(cards.back().news, alerting::News::kClosed);
}

TEST(Cards, TheWarningNamesItsFaultAndSurvivesADigest) {
  const alerting::Card repaired{.news = alerting::News::kStillDegraded, .node = "a"};
  alerting::Card doubted = repaired;
  doubted.unproven = {{.kind = Kind::kXid, .code = 79, .index = 1}};
  const auto cards = alerting::merged_by_node({repaired, doubted});
  const std::string warning = "May still be broken, as nothing shows a repair of: GPU 1 Xid 79";
  EXPECT_EQ(alerting::compose(cards, alerting::Language::kEnglish).lines.at(0), warning);
  EXPECT_EQ(alerting::compose(std::vector{repaired, doubted}, alerting::Language::kEnglish).lines,
            (std::vector<std::string>{"Still degraded: a", "Still degraded: a. " + warning}));
}

TEST(Cards, AWithdrawnNoticeAndADrillNeedNoRepair) {
  EXPECT_TRUE(alerting::may_be_unrepaired({.closed_by = ClosedBy::kOperator}));
  EXPECT_FALSE(alerting::may_be_unrepaired({.closed_by = ClosedBy::kWithdrawn}));
  EXPECT_FALSE(alerting::may_be_unrepaired({.drill = true, .closed_by = ClosedBy::kOperator}));
}

}  // namespace
}  // namespace gpuwitness
