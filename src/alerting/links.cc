#include "alerting/links.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "platform/net/url.h"

namespace gpuwitness::alerting {
namespace {

constexpr std::string_view kName = "{node}";
constexpr size_t kLongest = 300;

bool only(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(punctuation, {&c, 1}); });
}

std::string filled(std::string_view address, std::string_view node) {
  const auto parts = split(address, kName);
  return join({parts.begin(), parts.end()}, node);
}

bool is_plain(const std::string& address) {
  return address.empty() || (address.size() <= kLongest && net::parse_url(address) && only(address, "-._~:/%"));
}

}  // namespace

Result<Pages> Pages::make(std::string node, std::string fleet) {
  if (node == "none") node.clear();
  if (!is_plain(filled(node, "n")))
    return fail("node-url takes none, or an address without a query or password, such as http://{{node}}:15133/");
  if (!is_plain(fleet))
    return fail("fleet-url takes an address without a query or password, such as http://gateway:15134/");
  return Pages{std::move(node), std::move(fleet)};
}

std::string Pages::of_node(std::string_view node_name) const {
  const bool usable = node_name.size() <= kLongest && net::is_host_name(node_name);
  return usable || !contains(node, kName) ? filled(node, node_name) : "";
}

std::vector<Link> Pages::links(std::span<const Notification> notifications, Language language) const {
  std::vector<Link> links;
  const auto add = [&](Phrase label, const std::string& address) {
    if (!address.empty())
      links.push_back({std::string(label.in(language)), address + (language == Language::kChinese ? "?lang=zh" : "")});
  };
  if (!notifications.empty() &&
      std::ranges::all_of(notifications, [&](const Notification& one) { return one.node == notifications[0].node; }))
    add({"Open the node", "查看节点"}, of_node(notifications[0].node));
  add({"Open the fleet", "查看集群"}, fleet);
  return links;
}

}  // namespace gpuwitness::alerting
