#include "alerting/links.h"

#include <algorithm>

#include "base/text.h"
#include "platform/net/url.h"

namespace gpuwitness::alerting {
namespace {

constexpr std::string_view kNodePlaceholder = "{node}";
constexpr std::string_view kClusterPlaceholder = "{cluster}";
constexpr size_t kMaxAddressBytes = 300;

bool is_plain(const std::string& address) {
  return address.empty() ||
         (address.size() <= kMaxAddressBytes && net::parse_url(address) && has_only_alnum_and(address, "-._~:/%"));
}

}  // namespace

Result<Pages> Pages::make(std::string node, std::string fleet) {
  if (node == "none") node.clear();
  if (!is_plain(replace_all(replace_all(node, kNodePlaceholder, "n"), kClusterPlaceholder, "c")))
    return fail("node-url takes none, or an address without a query or password, such as http://{{node}}:15133/");
  if (!is_plain(fleet))
    return fail("fleet-url takes an address without a query or password, such as http://gateway:15134/");
  return Pages{std::move(node), std::move(fleet)};
}

std::string Pages::of_node(std::string_view node_name, std::string_view cluster) const {
  std::string address = node;
  for (const auto& [placeholder, name] : {std::pair(kNodePlaceholder, node_name), {kClusterPlaceholder, cluster}}) {
    const bool is_usable = !name.empty() && name.size() <= kMaxAddressBytes && net::is_host_name(name);
    if (contains(address, placeholder) && !is_usable) return "";
    address = replace_all(address, placeholder, name);
  }
  return address;
}

std::vector<Link> Pages::links(std::span<const Notification> notifications, Language language) const {
  std::vector<Link> links;
  const auto add = [&](catalog::Phrase label, const std::string& address) {
    if (!address.empty())
      links.push_back(
          {language.say(label), language.is_english() ? address : fmt::format("{}?lang={}", address, language.name())});
  };
  const auto shares_the_page = [&](const Notification& other) {
    return !other.has_no_agent && other.node == notifications[0].node && other.cluster == notifications[0].cluster;
  };
  if (!notifications.empty() && std::ranges::all_of(notifications, shares_the_page))
    add("link.node", of_node(notifications[0].node, notifications[0].cluster));
  add("link.fleet", fleet);
  return links;
}

}  // namespace gpuwitness::alerting
