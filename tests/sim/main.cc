// simulation HISTORIES [FIRST_SEED]   lives through that many, and tells the story of the first that goes wrong
// simulation alerts HISTORIES [...]   the same for histories of alerts
// simulation month FOLDER             see live_a_month()
#include <atomic>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "simulation.h"

namespace gpuwitness::sim {
namespace {

// Any fewer histories need not have seen everything.
constexpr uint64_t kEnough = 1000;

struct Simulation {
  std::optional<Violation> (*live)(uint64_t seed, Tally& tally, std::string* story);
  std::vector<std::string_view> must_happen;
};

Simulation of_nodes() {
  return {live,
          {"closed by reboot", "closed by reset", "closed by replaced", "closed by operator", "closed by observed",
           "closed by drill_ended", "twins compared", "replays compared"}};
}

Simulation of_alerts() {
  return {live_alerts,
          {"agent recovered", "agent closed", "agent still_degraded", "gateway recovered", "gateway closed",
           "gateway still_degraded", "gateway contact_lost", "gateway drill_ended", "gateway reminder"}};
}

int run(const Simulation& simulation, uint64_t histories, uint64_t first) {
  std::mutex mutex;
  Tally tally;
  std::atomic<uint64_t> next = first;
  std::atomic<uint64_t> end = first + histories;  // lowered to the first seed that fails
  const auto work = [&] {
    Tally own;
    for (uint64_t seed = next++; seed < end; seed = next++) {
      if (!simulation.live(seed, own, nullptr)) continue;
      const std::lock_guard lock(mutex);
      end = std::min<uint64_t>(end, seed);
    }
    const std::lock_guard lock(mutex);
    for (const auto& [what, count] : own) tally[what] += count;
  };
  std::vector<std::jthread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();

  if (end < first + histories) {
    std::string story;
    const Violation violation = simulation.live(end, tally, &story).value();
    fmt::print("{}\nseed {} breaks \"{}\": {}\n", story, end.load(), violation.invariant, violation.detail);
    return 1;
  }
  std::vector<std::string> counts;
  for (const auto& [what, count] : tally) counts.push_back(fmt::format("{} {}", what, count));
  fmt::print("{} histories hold: {}\n", histories, join(counts, ", "));
  for (const std::string_view what : simulation.must_happen) {
    if (histories < kEnough || tally.contains(what)) continue;
    fmt::print("but none of them had \"{}\"\n", what);
    return 1;
  }
  return 0;
}

int run(std::vector<std::string> words) {
  if (words.size() == 2 && words[0] == "month") {
    const auto lived = live_a_month(words[1]);
    if (!lived) fmt::print(stderr, "{}\n", lived.error().message);
    return lived ? 0 : 1;
  }
  const bool is_of_alerts = !words.empty() && words[0] == "alerts";
  if (is_of_alerts) words.erase(words.begin());
  const auto histories = words.empty() ? std::nullopt : parse_integer<uint64_t>(words[0]);
  const auto first = words.size() > 1 ? parse_integer<uint64_t>(words[1]) : 1;
  if (histories && first) return run(is_of_alerts ? of_alerts() : of_nodes(), *histories, *first);
  fmt::print(stderr, "usage: simulation [alerts] HISTORIES [FIRST_SEED], or simulation month FOLDER\n");
  return 64;
}

}  // namespace
}  // namespace gpuwitness::sim

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a failure, and terminate() shows it
int main(int argc, char** argv) { return gpuwitness::sim::run({argv + 1, argv + argc}); }
