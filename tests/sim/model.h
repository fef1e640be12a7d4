// What may and must be said of the node, from the truth and from what its watcher was shown. It follows docs/health.md,
// shares no code with src/health, and keeps no incidents: each line of a fault is a debt, and evidence pays it.
#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "model/report.h"
#include "world.h"

namespace gpuwitness::sim {

struct Violation {
  std::string_view invariant;
  std::string detail;
};

constexpr std::string_view kFalseRecovery = "no recovery without evidence";
constexpr std::string_view kFalseWithdrawal = "no withdrawal without evidence";
constexpr std::string_view kUnnoticedRepair = "every repair is noticed";
constexpr std::string_view kCrashMatters = "a crash changes no outcome";
constexpr std::string_view kNumberChanged = "a GPU keeps its number";
constexpr std::string_view kViewsDiffer = "all views agree";

class Model {
 public:
  explicit Model(const World& world) : world_(world), suspect_(world.cards.size()) {}

  // Takes in what has happened in the world since the last call.
  void follow() {
    while (notes_.size() < world_.entries.size()) {
      const Entry& news = world_.entries[notes_.size()];
      for (size_t i = 0; i < notes_.size(); ++i) {
        Note& note = notes_[i];
        if (note.mended == 0 && mends(news, world_.entries[i])) note.mended = news.step;
        if (news.claim == Claim::kRemoved && news.card == world_.entries[i].card) note.removed = true;
      }
      notes_.push_back({.places = {news.slot}});
      suspect(news);
    }
  }

  void exchanged(int one, int other) {
    mixed_up_.insert({one, other});
    for (Note& note : notes_) {
      if (note.places.contains(one) || note.places.contains(other)) note.places.insert({one, other});
    }
  }

  void shown_lines(size_t from, size_t end) {
    for (size_t i = from; i < end; ++i) {
      suspect(world_.entries[i]);
      notes_[i].shown = world_.step;
      notes_[i].shown_at = world_.now.uptime;
    }
  }

  void shown_snapshot(const Snapshot& snapshot, int64_t began) {
    for (size_t i = 0; i < notes_.size(); ++i) {
      Note& note = notes_[i];
      const Entry& entry = world_.entries[i];
      if (note.mended == 0 || note.mended > began || note.answered != 0) continue;
      const auto answers = [&](const GpuSnapshot& gpu) {
        const bool is_it = note.removed ? note.places.contains(gpu.pci.bus - world_.address(0).bus)
                                        : gpu.uuid == Card{entry.card}.uuid();
        return gpu.probe_status == ProbeStatus::kAnswered && (is_it || entry.claim == Claim::kNodeFault);
      };
      if (std::ranges::any_of(snapshot.gpus, answers)) note.answered = world_.step;
    }
  }

  void shown_log_end(int64_t began) {
    for (Note& note : notes_) note.paid = note.paid || (note.answered != 0 && note.answered < began);
  }

  // The operator's word covers what had been shown. Without a slot, it is about the whole node.
  void accepted(std::optional<int> slot) {
    for (size_t i = 0; i < notes_.size(); ++i) {
      const Entry& entry = world_.entries[i];
      const bool covered = !slot || (entry.claim != Claim::kNodeFault && notes_[i].places.contains(*slot));
      if (covered && notes_[i].shown != 0 && notes_[i].accepted == 0) notes_[i].accepted = world_.step;
    }
  }

  // A load test that began at this step has passed. It speaks only for what had been mended by then.
  void passed(int card, int64_t began) {
    for (size_t i = 0; i < notes_.size(); ++i) {
      const bool was_mended = notes_[i].mended != 0 && notes_[i].mended < began;
      if (was_mended && world_.entries[i].claim == Claim::kFault && world_.entries[i].card == card)
        notes_[i].paid = true;
    }
  }

  void drilled(Duration length) { drills_end_ = std::max(drills_end_, {world_.boot, world_.now.uptime + length}); }

  // The watcher has forgotten all that it was shown after this step.
  void forgotten_after(int64_t step) {
    for (Note& note : notes_) {
      if (note.shown > step) note.shown = 0;
      if (note.accepted > step) note.accepted = 0;
    }
  }

  bool knows_places() const {
    return std::ranges::all_of(notes_, [](const Note& note) { return note.places.size() == 1; });
  }

  // These hold at every moment.
  void check(const Report& report) const {
    for (size_t i = 0; i < notes_.size(); ++i) {
      if (is_owed(i)) check_debt(report, world_.entries[i], notes_[i]);
    }
    for (int slot = 0; slot < std::ssize(suspect_); ++slot) {
      const GpuReport* gpu = at(report, slot);
      if (gpu != nullptr && !gpu->in_service && !is_suspect(slot))
        throw Violation{kFalseWithdrawal, fmt::format("slot {} is out of service", slot)};
    }
    if (!report.log_read && (report.health == Health::kHealthy || report.certain))
      throw Violation{kFalseRecovery, "the node is called healthy before its log is read"};
    std::map<int, uint64_t> counted;
    for (const auto& [key, count] : report.event_counts) counted[key.code.value_or(0)] += count;
    for (size_t i = 0; i < notes_.size(); ++i) {
      if (notes_[i].shown != 0 && world_.entries[i].code != 0) --counted[world_.entries[i].code];
    }
    for (const auto& [code, surplus] : counted) {
      if (surplus != 0) throw Violation{kCrashMatters, fmt::format("the count of code {} is wrong", code)};
    }
  }

  // These hold once the watcher has had a few undisturbed looks.
  void check_settled(const Report& report) {
    for (size_t i = 0; i < notes_.size(); ++i) {
      const int slot = slot_of(world_.entries[i].card);
      if (slot >= 0 && world_.is_on_bus(slot)) notes_[i].places = {slot};
    }
    check(report);
    mixed_up_.clear();
    for (const GpuReport& gpu : report.gpus) {
      if (gpu.pci < world_.address(0) || gpu.pci >= world_.address(static_cast<int>(suspect_.size())))
        throw Violation{kFalseWithdrawal, fmt::format("{} is listed, where no card is", gpu.pci.text())};
    }
    node_suspect_ = world_.demands_reboot() ||
                    any_unproven([](const Entry& one, const Note&) { return one.claim == Claim::kNodeFault; });
    for (int slot = 0; slot < std::ssize(suspect_); ++slot) check_settled_slot(report, slot);
  }

 private:
  void check_settled_slot(const Report& report, int slot) {
    const auto of_slot = [&](const Entry& one, const Note& note) {
      return one.claim != Claim::kNodeFault && note.places.contains(slot);
    };
    const auto fault_of_slot = [&](const Entry& one, const Note& note) {
      return one.claim != Claim::kWarning && of_slot(one, note);
    };
    suspect_[slot] = world_.cards[slot].ailment != Ailment::kNone || any_unproven(fault_of_slot);
    if (suspect_[slot] || node_suspect_) return;
    const GpuReport* gpu = at(report, slot);
    if (gpu == nullptr || !gpu->in_service || !gpu->admitted || gpu->health == Health::kUnknown)
      throw Violation{kUnnoticedRepair, fmt::format("slot {} is not back in service", slot)};
    if (any_unproven(of_slot) || may_need_inspection(slot)) return;
    for (const Incident& one : report.incidents) {
      if (one.pci == world_.address(slot) && one.kind != Kind::kWear && !(one.drill && may_drill()))
        throw Violation{kUnnoticedRepair, fmt::format("slot {} keeps {}", slot, title(one.kind, one.code))};
    }
  }

  // Steps are zero until they have come.
  struct Note {
    std::set<int> places;  // where its card has been since that was last plain to see
    int64_t shown = 0;
    Duration shown_at{};
    int64_t accepted = 0;
    int64_t mended = 0;
    int64_t answered = 0;
    bool paid = false;
    bool removed = false;
  };

  static constexpr Duration kDay = 24h;

  static bool mends(const Entry& news, const Entry& fault) {
    if (news.claim == Claim::kReboot) return true;
    return fault.claim == Claim::kFault &&
           (news.claim == Claim::kReload || (news.claim == Claim::kReset && news.card == fault.card));
  }

  const GpuReport* at(const Report& report, int slot) const {
    const auto found = std::ranges::find(report.gpus, world_.address(slot), &GpuReport::pci);
    return found == report.gpus.end() ? nullptr : &*found;
  }

  void suspect(const Entry& entry) {
    if (entry.claim == Claim::kNodeFault) node_suspect_ = true;
    if (entry.claim == Claim::kFault || entry.claim == Claim::kDefect) suspect_[entry.slot] = true;
  }

  bool is_suspect(int slot) const {
    const auto is_it = [&](int other) { return suspect_[other]; };
    return node_suspect_ || suspect_[slot] || (mixed_up_.contains(slot) && std::ranges::any_of(mixed_up_, is_it));
  }

  int slot_of(int card) const {
    const auto found = std::ranges::find(world_.cards, card, &Card::id);
    return found == world_.cards.end() ? -1 : static_cast<int>(found - world_.cards.begin());
  }

  bool is_owed(size_t i) const {
    const Claim claim = world_.entries[i].claim;
    return claim >= Claim::kWarning && claim <= Claim::kNodeFault && notes_[i].shown != 0 && notes_[i].accepted == 0;
  }

  static void check_node_debt(const Report& report) {
    if (report.node_health != Health::kUnhealthy || std::ranges::any_of(report.gpus, &GpuReport::in_service))
      throw Violation{kFalseRecovery, "the node's fault is not held against every GPU"};
  }

  void check_debt(const Report& report, const Entry& entry, const Note& note) const {
    if (entry.claim == Claim::kNodeFault) return note.paid ? void() : check_node_debt(report);
    const bool warns = note.mended == 0 && world_.now.uptime - entry.uptime < kDay;
    const bool still_defective = entry.claim == Claim::kDefect && !note.removed;
    const bool keeps_out_of_service = entry.claim != Claim::kWarning && (!note.paid || still_defective);
    const bool marks = keeps_out_of_service || (entry.claim == Claim::kWarning && warns);
    const int slot = slot_of(entry.card);
    const GpuReport* gpu = slot >= 0 ? at(report, slot) : nullptr;
    if (marks && gpu != nullptr && gpu->health == Health::kHealthy)
      throw Violation{kFalseRecovery, fmt::format("card {} is called healthy after Xid {}", entry.card, entry.code)};
    const auto is_out = [&](int place) {
      const GpuReport* one = at(report, place);
      return one != nullptr && one->health == Health::kUnhealthy && !one->in_service;
    };
    if (keeps_out_of_service && std::ranges::none_of(note.places, is_out))
      throw Violation{kFalseRecovery, fmt::format("card {} is not withdrawn after Xid {}", entry.card, entry.code)};
  }

  // Whether the watcher has been shown such a fault, and nothing since that proves its repair.
  template <class Which>
  bool any_unproven(Which which) const {
    for (size_t i = 0; i < notes_.size(); ++i) {
      const Entry& fault = world_.entries[i];
      if (!is_owed(i) || !which(fault, notes_[i])) continue;
      const bool in_doubt = slot_of(fault.card) >= 0 && may_need_inspection(slot_of(fault.card));
      bool proven = fault.boot < world_.boot && !in_doubt;
      for (size_t later = i + 1; later < notes_.size() && !proven; ++later)
        proven = notes_[later].shown != 0 && mends(world_.entries[later], fault) && !may_need_inspection(fault.slot);
      // The proof ends with an answer.
      const bool any_answers = std::ranges::any_of(world_.cards, [](const Card& one) {
        return one.ailment != Ailment::kHanging && one.ailment != Ailment::kOffBus;
      });
      if (!proven || !any_answers) return true;
    }
    return false;
  }

  // After a defect, or one code in three boots.
  bool may_need_inspection(int slot) const {
    std::map<int, std::set<int>> boots;
    for (size_t i = 0; i < notes_.size(); ++i) {
      const Entry& one = world_.entries[i];
      if (one.card != world_.cards[slot].id) continue;
      if (one.claim == Claim::kDefect && is_owed(i)) return true;
      if (one.claim == Claim::kFault) boots[one.code].insert(one.boot);
    }
    return std::ranges::any_of(boots, [](const auto& entry) { return entry.second.size() >= 3; });
  }

  bool may_drill() const {
    for (size_t i = world_.boot_starts; i < notes_.size(); ++i) {
      if (world_.entries[i].claim == Claim::kDrill && world_.now.uptime < notes_[i].shown_at + 2h) return true;
    }
    return std::pair(world_.boot, world_.now.uptime) < drills_end_;
  }

  const World& world_;
  std::vector<Note> notes_;    // one for each of the world's entries
  std::vector<bool> suspect_;  // by slot: there may be a reason to withdraw it
  std::set<int> mixed_up_;     // slots between which cards have moved unseen
  bool node_suspect_ = false;
  std::pair<int, Duration> drills_end_;  // boot and uptime
};

}  // namespace gpuwitness::sim
