#include "notify/episodes.h"

#include "fake_node.h"

namespace gpuwitness {
namespace {

TEST(Episodes, AnIncidentThatOpensAndClosesBetweenTwoLooksIsToldOnce) {
  FakeNode node = FakeNode::running();
  node.log(xid(0, 119));
  ASSERT_TRUE(node.tell(SetHealthy{.all = true}));
  notify::Episodes episodes({}, 30min);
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
  notify::Episodes episodes({}, 30min);
  node.log(xid(0, 4242));
  const Report degraded = node.report();
  node.log(xid(0, 119));
  episodes.look(node.report(), {}, node.now.wall);
  ASSERT_EQ(episodes.look(node.report(), {}, node.now.wall + 1s).cards.size(), 1);

  const auto cards = episodes.look(degraded, {}, node.now.wall + 2s).cards;
  ASSERT_EQ(cards.size(), 1);
  EXPECT_EQ(cards[0].news, notify::News::kStillDegraded);
  EXPECT_TRUE(cards[0].unproven);
}

}  // namespace
}  // namespace gpuwitness
