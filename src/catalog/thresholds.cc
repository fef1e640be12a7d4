#include "catalog/thresholds.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gpuwitness::catalog {
namespace {

enum class Measure : uint8_t { kShare, kPercent, kDuration, kCount };

struct ThresholdRow {
  Threshold which;
  Measure measure;
  double usual;
};

constexpr ThresholdRow kThresholdRows[] = {
    {Threshold::kSlowClock, Measure::kShare, 0.90},
    {Threshold::kSlowPower, Measure::kShare, 0.92},
    {Threshold::kSlowUtilization, Measure::kPercent, 90},
    {Threshold::kSlowFor, Measure::kDuration, 5 * 60},
    {Threshold::kStalledUtilization, Measure::kPercent, 99},
    {Threshold::kStalledFor, Measure::kDuration, 15 * 60},
    {Threshold::kStalledGpus, Measure::kCount, 2},
    {Threshold::kSlowdownClock, Measure::kShare, 0.5},
    {Threshold::kTestFlops, Measure::kShare, 0.85},
    {Threshold::kTestBandwidth, Measure::kShare, 0.75},
    {Threshold::kPcieWidth, Measure::kShare, 1},
    {Threshold::kPcieSpeed, Measure::kShare, 1},
    {Threshold::kMemoryTemperature, Measure::kCount, 95},
    {Threshold::kBanksWithoutSpareRows, Measure::kCount, 1},
    {Threshold::kPastRemappedRows, Measure::kCount, 64},
    {Threshold::kPastUncorrectedErrors, Measure::kCount, 100},
    {Threshold::kPortRate, Measure::kShare, 1},
    {Threshold::kAdapterPcieWidth, Measure::kShare, 1},
    {Threshold::kEfaErrors, Measure::kCount, 100},
};
static_assert(std::size(kThresholdRows) == names_of(Threshold{}).size());

// The error says what it takes.
Result<double> parse_threshold(std::string_view text, Measure measure) {
  if (measure == Measure::kDuration) {
    const Duration duration = parse_duration(text).value_or(0ms);
    if (duration > 0ms && duration <= 24h) return seconds(duration);
    return fail("a duration up to a day, such as 10m");
  }
  const double number = consume_decimal(text).value_or(0);
  const bool is_positive = text.empty() && number > 0;
  if (measure == Measure::kShare && (!is_positive || number > 1)) return fail("a share up to 1, such as 0.85");
  if (measure == Measure::kPercent && (!is_positive || number <= 1 || number > 100))
    return fail("a percentage up to 100, such as 90");
  if (measure == Measure::kCount && (!is_positive || number != std::floor(number)))
    return fail("a whole number above zero");
  return number;
}

}  // namespace

Thresholds::Thresholds() {
  for (const ThresholdRow& row : kThresholdRows) values_[static_cast<size_t>(row.which)] = row.usual;
}

std::optional<Duration> Thresholds::duration(Threshold which) const {
  const auto value = number(which);
  return value ? std::optional(Duration(std::llround(*value * 1000))) : std::nullopt;
}

void Thresholds::shorten(Threshold which, Duration length) {
  std::optional<double>& value = values_[static_cast<size_t>(which)];
  if (value) value = std::min(*value, seconds(length));
}

Result<> Thresholds::read(const Document& section) {
  if (!section.is_map_or_empty())
    return fail("line {}: names go under 'thresholds', as in stalled_for: 30m", section.line);
  for (const Document& item : section.items) {
    const auto which = from_name<Threshold>(replace_all(lower(item.key), "-", "_"));
    if (!which) {
      return fail("line {}: unknown threshold '{}'{}", item.line, sanitize(item.key),
                  suggestion(item.key, all_names<Threshold>(), "; it takes " + join(all_names<Threshold>(), ", ")));
    }
    std::optional<double>& value = values_[static_cast<size_t>(*which)];
    const std::string text = lower(item.text);
    const auto parsed = parse_threshold(text, std::ranges::find(kThresholdRows, *which, &ThresholdRow::which)->measure);
    if (text == "off" || text == "false") {
      value.reset();
    } else if (parsed) {
      value = *parsed;
    } else {
      return fail("line {}: {} cannot be '{}'; it takes off, or {}", item.line, name(*which), sanitize(item.text),
                  parsed.error().message);
    }
  }
  return {};
}

}  // namespace gpuwitness::catalog
