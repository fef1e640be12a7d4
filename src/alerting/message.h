// Notifications as lines of plain text.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "alerting/notification.h"
#include "alerting/time_zone.h"
#include "catalog/language.h"

namespace gpuwitness::alerting {

using catalog::Language;

// In rising order of urgency.
enum class Tone : uint8_t { kGood, kNeutral, kWarning, kBad };

struct Link {
  std::string label;
  std::string url;
};

struct Message {
  std::string title;
  Tone tone = Tone::kNeutral;
  std::vector<std::string> lines;  // the most important first; each starts with words of ours
  std::vector<Link> links;
};

// One notification in full, or a digest with a line for each of several.
Message compose(std::span<const Notification> notifications, Language language, const TimeZone& zone = {});

// For a notification that is too large: keeps its first `count` lines, and says how many are left out.
Message shortened(Message message, size_t count, Language language);

// For a notification that a service refused: without any text that a tenant chose.
Notification stripped(Notification notification);

}  // namespace gpuwitness::alerting
