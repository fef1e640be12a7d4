// One life of a node. Reading the log and observing each take two steps, and anything can come between them.
#include "operator_model.h"
#include "simulation.h"
#include "witness.h"

namespace gpuwitness::sim {
namespace {

constexpr int kHappenings = 32;

class History {
 public:
  History(uint64_t seed, Tally& tally, std::string* story) : dice_(seed), tally_(tally), story_(story) {}

  void live() {
    settle();
    // Each history does without some kinds of happening, so that others meet more often.
    std::vector<const Happening*> lots;
    for (const Happening& one : kAll) {
      if (one.weight >= 5 || dice_.percent(70)) lots.insert(lots.end(), one.weight, &one);
    }
    const int views_at = dice_.below(kHappenings);
    for (int i = 0; i < kHappenings; ++i) {
      const Happening& next = *lots[dice_.below(static_cast<int>(lots.size()))];
      slot_ = dice_.below(static_cast<int>(world_.cards.size()));
      count(next.name);
      tell(fmt::format("{}, slot {}", next.name, slot_));
      world_.pass();
      next.happen(*this);
      model_.follow();
      if (i != views_at) continue;
      check_views(agent_.report());
      check_lost_state(world_, agent_.report());
    }
    tell("settle");
    settle();
  }

 private:
  struct Happening {
    std::string_view name;
    size_t weight;
    void (*happen)(History&);
  };
  static const std::array<Happening, 32> kAll;

  struct Test {
    int slot;
    int64_t began;
    Duration uptime;
  };

  struct Reading {
    size_t end;
    int64_t began;
    Duration uptime;
  };

  void count(std::string_view what) {
    const auto found = tally_.find(what);
    ++(found != tally_.end() ? found->second : tally_[std::string(what)]);
  }

  void tell(const std::string& text) {
    if (story_ == nullptr) return;
    for (; told_ < world_.entries.size(); ++told_) {
      const Entry& entry = world_.entries[told_];
      if (!entry.line.empty())
        *story_ += fmt::format("    #{} {}{}\n", told_, entry.injected ? "(forged) " : "", entry.line);
    }
    *story_ += text + "\n";
  }

  void tell_report(std::string_view after, const Report& report) {
    std::string text = fmt::format("  {} (at #{}):", after, agent_.position);
    for (const GpuReport& gpu : report.gpus)
      text += fmt::format(" [{} {} {}{}]", gpu.pci.text(), gpu.uuid, name(gpu.health), gpu.in_service ? "" : " out");
    for (const Incident& one : report.incidents) {
      text += fmt::format("\n      {}{} {} {} {} {}", one.drill ? "drill " : "", title(one.kind, one.code),
                          one.pci ? one.pci->text() : "node", one.uuid, name(one.severity), name(one.action));
    }
    tell(text);
  }

  template <class Act>
  void both(Act act) {
    world_.pass();
    act(agent_);
    if (twin_) act(*twin_);
  }

  // The agent publishes, and stores a moment later, if at all.
  void publish(std::string_view after) {
    model_.follow();
    const std::vector<Incident> closed = std::exchange(agent_.changes, {}).closed;
    for (const Incident& one : closed) count(fmt::format("closed by {}", name(*one.closed_by)));
    if (after != "read a little" && after != "read again") operator_.note_time();
    const Report whole = agent_.report();
    operator_.check(whole, closed);
    report_ = OperatorModel::without_holds_and_tests(whole);
    if (story_ != nullptr) tell_report(after, report_);
    model_.check(report_);
    check_numbers();
    if (dice_.percent(60)) commit();
  }

  // nvidia-smi counts anew when a card is off the bus. A ledger that has seen every slot filled must not.
  void check_numbers() const {
    if (!numbers_known_) return;
    for (const GpuReport& gpu : report_.gpus) {
      if (gpu.index && world_.address(*gpu.index) != gpu.pci)
        throw Violation{kNumberChanged, fmt::format("{} is called GPU {}", gpu.pci.text(), *gpu.index)};
    }
  }

  void commit() {
    if (disk_fails_) return;
    agent_.commit();
    operator_.commit();
    committed_ = world_.step;
    only_lines_since_commit_ = true;
    if (story_ != nullptr) tell("  stored");
  }

  void observe() {
    if (!snapshot_) {
      snapshot_began_ = world_.pass();
      snapshot_ = world_.probe();
      return model_.follow();
    }
    both([&](Witness& one) { std::ignore = one.take(*snapshot_); });
    model_.shown_snapshot(std::get<Snapshot>(*snapshot_), snapshot_began_);
    snapshot_.reset();
    only_lines_since_commit_ = false;
    publish("observed");
  }

  void read_lines(size_t end) {
    const size_t from = std::max(agent_.position, world_.ring_starts);
    both([&](Witness& one) { one.read(end); });
    model_.shown_lines(from, end);
  }

  void read_log() {
    if (log_unreadable_) {
      both([](Witness& one) { std::ignore = one.take(LogUnreadable{"it cannot be read"}); });
      return publish("blind");
    }
    if (!reading_) {
      const int64_t began = world_.pass();
      reading_ = {world_.entries.size(), began, world_.now.uptime};
      return;
    }
    read_lines(reading_->end);
    both([&](Witness& one) { one.reach_end(reading_->uptime); });
    model_.shown_log_end(reading_->began);
    reading_.reset();
    only_lines_since_commit_ = false;
    publish("read");
  }

  void read_a_little() {
    if (log_unreadable_ || reading_) return;
    size_t end = std::min(std::max(agent_.position, world_.ring_starts) + 1 + dice_.below(3), world_.entries.size());
    if (contains(world_.entries[end - 1].line, "GPU at")) ++end;  // a source stops only behind an event
    read_lines(end);
    publish("read a little");
  }

  void look() {
    do observe();
    while (snapshot_);
    do read_log();
    while (reading_ && !log_unreadable_);
  }

  void restart() {
    snapshot_.reset();
    reading_.reset();
    agent_.restart();
    operator_.restart();
    test_.reset();
    model_.forgotten_after(committed_);
    world_.pass();
    publish("started");
  }

  static std::vector<std::pair<std::string, uint64_t>> logged_incidents(const Report& report) {
    std::vector<std::pair<std::string, uint64_t>> found;
    for (const Incident& one : report.incidents) {
      if (one.code && !one.drill) found.emplace_back(one.id, one.count);
    }
    return found;
  }

  // Whether the operator has given up an address.
  bool has_gap() const {
    return std::ranges::any_of(agent_.state.slots,
                               [](const health::Slot& slot) { return slot.occupancy == health::Occupancy::kGivenUp; });
  }

  // An observation that was not stored cannot be made again, so an incident may open or close at another time.
  bool ends_like(const Report& uncrashed) const {
    // A hang withdraws only on three looks while another GPU answers, and those may never come again.
    const bool all_silent = report_.admission != Admission::kObserved;
    // An address that was given up is listed only while a drill names it.
    const auto agrees = [&](const GpuReport& ours) {
      const auto theirs = std::ranges::find(uncrashed.gpus, ours.pci, &GpuReport::pci);
      return theirs == uncrashed.gpus.end() ? has_gap() : theirs->in_service == ours.in_service || all_silent;
    };
    return std::ranges::all_of(report_.gpus, agrees) && (has_gap() || report_.gpus.size() == uncrashed.gpus.size()) &&
           report_.event_counts == uncrashed.event_counts;
  }

  // The twin goes on as if nothing had happened, and must come to the same end.
  void crash() {
    const size_t had_read = agent_.position;
    const bool replays = only_lines_since_commit_ && !lost_any_;
    const auto before = logged_incidents(report_);
    if (!twin_ && !lost_any_ && commanded_ <= committed_) twin_.emplace(agent_);
    restart();
    if (!replays) return;
    read_lines(had_read);
    publish("read again");
    count("replays compared");
    if (logged_incidents(report_) != before) throw Violation{kCrashMatters, "the same lines gave other incidents"};
  }

  // What only the twin has seen, the agent now never will.
  void part_from_twin() { twin_.reset(); }

  void reboot() {
    part_from_twin();
    lost_any_ = false;
    world_.reboot();
    if (dice_.percent(70)) world_.load_driver();
    model_.follow();
    restart();
    only_lines_since_commit_ = false;
  }

  // A card that is off the bus has no name. After two changes that nobody has seen, no evidence says where it
  // went; nor does any say of a ledger that has yet to learn the cards.
  bool would_hide_a_card() const {
    return ledger_new_ || (cards_moved_ && std::ranges::count(world_.cards, Ailment::kOffBus, &Card::ailment) > 0);
  }

  // Only the log can say which card failed in a slot that nobody has looked into since cards were moved.
  void lose_records() {
    if (cards_moved_) return;
    part_from_twin();
    reading_.reset();
    lost_any_ = true;
    world_.ring_starts =
        std::min(std::max(world_.ring_starts, agent_.position) + dice_.below(4), world_.entries.size());
  }

  // It is confirmed only once it is stored, and one that is not may still have been heard.
  void command(const Fact& fact, std::optional<int> slot) {
    part_from_twin();
    commanded_ = world_.pass();
    std::ignore = agent_.take(fact);
    if (std::holds_alternative<SetHealthy>(fact)) {
      model_.accepted(slot);
      operator_.said.failed_card.reset();
    }
    only_lines_since_commit_ = false;
    publish("told");
    if (dice_.percent(90)) commit();
  }

  bool is_plain_to_see(int slot) const {
    const auto gpu = std::ranges::find(report_.gpus, world_.address(slot), &GpuReport::pci);
    return !cards_moved_ && gpu != report_.gpus.end() && gpu->uuid == world_.cards[slot].uuid();
  }

  void hold_or_release() {
    OperatorModel::Said& said = operator_.said;
    if (!is_plain_to_see(slot_)) return;
    if (said.held_card) {
      said.held_card.reset();
      return command(ReleaseGpus{.all = true}, std::nullopt);
    }
    const auto length = dice_.percent(50) ? std::optional<Duration>(2h) : std::nullopt;
    said.held_card = world_.cards[slot_].id;
    said.held_until = length ? std::optional(world_.now.wall + *length) : std::nullopt;
    command(HoldGpus{{.gpu = world_.address(slot_).text(), .note = "a suspicion"}, length}, slot_);
  }

  // It takes two steps, and a fault can come between them that the test does not notice.
  void test_under_load() {
    if (!test_) {
      if (world_.cards[slot_].ailment == Ailment::kNone && is_plain_to_see(slot_))
        test_ = {slot_, world_.pass(), world_.now.uptime};
      return;
    }
    const Test test = *std::exchange(test_, std::nullopt);
    if (!is_plain_to_see(test.slot)) return;
    LoadTest result{.age = world_.now.uptime - test.uptime};
    OperatorModel::Said& said = operator_.said;
    const int card = world_.cards[test.slot].id;
    if (dice_.percent(25)) {
      result.failed = {{world_.address(test.slot), "wrong results"}};
      said.failed_card = card;
      said.may_have_failed = true;
    } else {
      result.passed = {world_.address(test.slot)};
      model_.passed(card, test.began);
      if (said.failed_card == card) said.failed_card.reset();
    }
    command(result, test.slot);
  }

  void set_healthy() {
    if (!model_.knows_places() || dice_.percent(30)) return command(SetHealthy{.all = true}, std::nullopt);
    command(SetHealthy{.gpu = world_.address(slot_).text()}, slot_);
  }

  // On a sound node, since the model knows faults by their slot's present address.
  void renumber() {
    const auto is_sound = [](const Card& card) { return card.ailment == Ailment::kNone; };
    if (!std::ranges::all_of(world_.cards, is_sound) || dice_.percent(50)) return;
    settle();
    for (int times = 2; times > 0 && report_.incidents.empty(); --times) {
      const bool numbers_were_known = std::exchange(numbers_known_, false);
      world_.first_bus = 0x10 + dice_.below(5);
      reboot();
      settle();
      numbers_known_ = numbers_were_known;
    }
  }

  void wait() {
    constexpr Duration kTimes[] = {15s, 20min, 3h, 25h, 24h * 31};
    world_.pass(kTimes[dice_.below(std::size(kTimes))]);
    both([](Witness& one) { std::ignore = one.take(Tick{}); });
    only_lines_since_commit_ = false;
    publish("waited");
  }

  void settle() {
    log_unreadable_ = disk_fails_ = world_.smi_hangs = false;
    world_.slow_probes = 0;
    world_.load_driver();
    for (int round = snapshot_ || reading_ ? 0 : 1; round < 4; ++round) look();
    commit();
    world_.slow_slot = -1;
    cards_moved_ = ledger_new_ = false;
    model_.check_settled(report_);
    operator_.check_settled(agent_.report());
    if (!twin_) return;
    count("twins compared");
    const Report other = OperatorModel::without_holds_and_tests(twin_->report());
    if (!ends_like(other)) {
      if (story_ != nullptr) tell_report("without the crash", other);
      throw Violation{kCrashMatters, "without the crash, the report is another"};
    }
    twin_.reset();
  }

  Dice dice_;
  Tally& tally_;
  std::string* story_;
  size_t told_ = 0;
  World world_{2 + dice_.below(2), dice_};
  Model model_{world_};
  const bool requires_test_ = dice_.percent(30);
  OperatorModel operator_{world_, requires_test_};
  Witness agent_{world_, requires_test_};
  std::optional<Test> test_;  // under way
  std::optional<Witness> twin_;
  Report report_;
  int slot_ = 0;
  std::optional<Fact> snapshot_;  // taken, and not yet judged
  int64_t snapshot_began_ = 0;
  std::optional<Reading> reading_;
  int64_t committed_ = 0;
  int64_t commanded_ = 0;
  bool only_lines_since_commit_ = false;
  bool lost_any_ = false;  // in this boot
  bool cards_moved_ = false;
  bool ledger_new_ = false;
  bool numbers_known_ = true;
  bool log_unreadable_ = false;
  bool disk_fails_ = false;
};

const std::array<History::Happening, 32> History::kAll = {{
    {"observe", 10, [](History& h) { h.observe(); }},
    {"read the log", 10, [](History& h) { h.read_log(); }},
    {"read a little", 4, [](History& h) { h.read_a_little(); }},
    {"look", 8, [](History& h) { h.look(); }},
    {"settle", 2, [](History& h) { h.settle(); }},
    {"wait", 2, [](History& h) { h.wait(); }},
    {"fault", 8,
     [](History& h) {
       const auto ailment = static_cast<Ailment>(1 + h.dice_.below(4));
       h.world_.fail(h.slot_, ailment, h.dice_.percent(30));
     }},
    {"defect", 1, [](History& h) { h.world_.log_xid(Claim::kDefect, h.slot_, 64); }},
    {"warning", 1, [](History& h) { h.world_.log_xid(Claim::kWarning, h.slot_, 63); }},
    {"node fault", 1, [](History& h) { h.dice_.percent(50) ? h.world_.demand_reboot() : h.world_.fail_switch(); }},
    {"storm", 1,
     [](History& h) {
       for (int lines = 1 + h.dice_.below(80); lines > 0; --lines) h.world_.log_xid(Claim::kNothing, h.slot_, 13);
     }},
    {"reset", 3, [](History& h) { h.world_.reset(h.slot_); }},
    {"driver upgrade begins", 2, [](History& h) { h.world_.driver_up = false; }},
    {"driver loads", 5, [](History& h) { h.world_.load_driver(); }},
    {"reboot", 4, [](History& h) { h.reboot(); }},
    {"card swap", 2,
     [](History& h) {
       if (h.would_hide_a_card()) return;
       h.world_.replace(h.slot_);
       h.cards_moved_ = true;
       h.reboot();
     }},
    {"cards change places", 1,
     [](History& h) {
       if (h.would_hide_a_card() || h.has_gap()) return;  // a dead card in a gap is as good as taken out
       const int other = (h.slot_ + 1) % static_cast<int>(h.world_.cards.size());
       h.world_.exchange(h.slot_, other);
       h.model_.exchanged(h.slot_, other);
       h.cards_moved_ = true;
       h.reboot();
     }},
    {"bus is renumbered", 1, [](History& h) { h.renumber(); }},
    {"drill", 1,
     [](History& h) {
       h.command(StartDrill{.gpu = h.world_.address(h.slot_).text()}, h.slot_);
       h.model_.drilled(StartDrill().length);
     }},
    {"forged line", 2, [](History& h) { h.world_.inject(h.slot_, h.dice_.below(3)); }},
    {"a user's name", 3, [](History& h) { h.world_.quote_a_users_name(h.slot_); }},
    {"set-healthy", 2, [](History& h) { h.set_healthy(); }},
    {"acknowledgement", 1, [](History& h) { h.command(Acknowledge{{.all = true}}, std::nullopt); }},
    {"hold or release", 1, [](History& h) { h.hold_or_release(); }},
    {"load test", 4, [](History& h) { h.test_under_load(); }},
    {"clock jump", 2, [](History& h) { h.world_.now.wall += 1h * (h.dice_.below(2000) - 1000); }},
    {"lost records", 1, [](History& h) { h.lose_records(); }},
    {"log comes or goes", 1, [](History& h) { h.log_unreadable_ = !h.log_unreadable_; }},
    {"disk comes or goes", 1, [](History& h) { h.disk_fails_ = !h.disk_fails_; }},
    {"nvidia-smi is slow", 2,
     [](History& h) {
       if (h.dice_.percent(50)) h.world_.smi_hangs = !h.world_.smi_hangs;
       if (h.world_.slow_slot >= 0) return;
       h.world_.slow_slot = h.slot_;
       h.world_.slow_probes = 2;
     }},
    {"crash", 5, [](History& h) { h.crash(); }},
    {"ledger is lost", 1,
     [](History& h) {
       if (h.dice_.percent(70) || h.cards_moved_) return;
       h.ledger_new_ = true;
       h.numbers_known_ = false;
       h.part_from_twin();
       h.agent_.lose_ledger();
       h.operator_.lose_ledger();
       h.committed_ = 0;
       h.only_lines_since_commit_ = false;
       h.restart();
     }},
}};

}  // namespace

std::optional<Violation> live(uint64_t seed, Tally& tally, std::string* story) {
  try {
    History(seed, tally, story).live();
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation;
  }
}

}  // namespace gpuwitness::sim
