// The truth: a node's cards, its driver and its kernel log. It knows nothing of who watches it.
#pragma once

#include <fmt/format.h>

#include <random>

#include "model/snapshot.h"

namespace gpuwitness::sim {

// Not the standard distributions, which differ between libraries: a seed must mean one history everywhere.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int below(int bound) { return static_cast<int>(engine_() % static_cast<uint64_t>(bound)); }
  bool percent(int chance) { return below(100) < chance; }

 private:
  std::mt19937_64 engine_;
};

enum class Ailment : uint8_t {
  kNone,
  kLying,       // Xid 119, and nvidia-smi shows its last readings
  kHanging,     // Xid 119, and nvidia-smi hangs on it
  kOffBus,      // Xid 79
  kNeedsReset,  // Xid 95, and the driver's demand for a reset
};

struct Card {
  int id = 0;
  Ailment ailment = Ailment::kNone;
  bool stubborn = false;   // no reset or reboot cures it
  bool announced = false;  // the driver has named it in the log
  std::string uuid() const { return fmt::format("GPU-{:08x}", id); }
};

// What a record, or a happening that leaves none, says about the node.
enum class Claim : uint8_t {
  kNothing,
  kWarning,
  kFault,
  kDefect,  // only another card mends it
  kNodeFault,
  kDrill,
  kReset,
  kReload,
  kReboot,
  kRemoved,
};

struct Entry {
  Claim claim = Claim::kNothing;
  int card = -1;
  int slot = -1;
  int code = 0;      // if the kernel's counters show it
  std::string line;  // empty for a happening
  bool injected = false;
  int boot = 0;
  Duration uptime{};
  int64_t step = 0;
};

class World {
 public:
  World(int gpus, Dice& dice) : dice_(dice) {
    for (int slot = 0; slot < gpus; ++slot) cards.push_back({.id = cards_made_++});
    load_driver();
  }

  // Every happening has a step of its own, which orders it whatever the clocks do.
  int64_t pass(Duration time = 1ms) {
    now = now + time;
    return ++step;
  }

  void fail(int slot, Ailment ailment, bool stubborn) {
    Card& card = cards[slot];
    if (!can_log(slot) || card.ailment != Ailment::kNone) return;
    card.ailment = ailment;
    card.stubborn = stubborn;
    const int code = ailment == Ailment::kOffBus ? 79 : ailment == Ailment::kNeedsReset ? 95 : 119;
    log_xid(Claim::kFault, slot, code);
    if (ailment == Ailment::kNeedsReset && !demands_reboot_) log_xid(Claim::kFault, slot, 154, recovery(0, 1));
  }

  void log_xid(Claim claim, int slot, int code, std::string_view text = "Ch 00000008") {
    if (!can_log(slot) && code != 79) return;
    Card& card = cards[slot];
    if (!std::exchange(card.announced, true))
      add({.line = fmt::format("NVRM: GPU at PCI:0000:{:02x}:00: {}", address(slot).bus, card.uuid())});
    add({claim, card.id, slot, code, xid_line(slot, code, text)});
  }

  // Root can write any line: a fault, or the news of a repair.
  void inject(int slot, int what) {
    if (what == 0) add({.claim = Claim::kDrill, .line = xid_line(slot, 119, "a test"), .injected = true});
    if (what == 1) add({.line = xid_line(slot, 154, recovery(1, 0)), .injected = true});
    if (what == 2) add({.line = std::string(kDriverLoads), .injected = true});
  }

  // Any user can crash a program or fill a cgroup, under a name that reads like a fault or like a repair.
  void quote_a_users_name(int slot) {
    const std::string names[] = {xid_line(slot, 79, "x"), xid_line(slot, 154, recovery(1, 0)),
                                 std::string(kDriverLoads), "SXid (PCI:0000:80:00.0): 1, Fatal, x"};
    const std::string_view leads[] = {"", "x\\x0a", "x#012"};
    const std::string_view messages[] = {"a.out[42]: segfault at 0 ip 1 sp 2 error 6 in {}[55d0+1000]",
                                         "traps: a.out[42] trap invalid opcode ip:1 sp:2 error:0 in {}[55d0+1000]",
                                         "Memory cgroup stats for /user.slice/{}:"};
    std::string name(leads[dice_.below(std::size(leads))]);
    name += names[dice_.below(std::size(names))];
    add({.line = fmt::format(fmt::runtime(messages[dice_.below(std::size(messages))]), name)});
  }

  void demand_reboot() {
    if (!driver_up || std::ranges::count(cards, Ailment::kOffBus, &Card::ailment) == std::ssize(cards)) return;
    demands_reboot_ = true;
    for (int slot = 0; slot < std::ssize(cards); ++slot) log_xid(Claim::kNodeFault, slot, 154, recovery(0, 2));
  }

  void fail_switch() {
    if (!driver_up) return;
    add({.claim = Claim::kNodeFault,
         .code = 20034,
         .line = "nvidia-nvswitch0: SXid (PCI:0000:80:00.0): 20034, Fatal, Link 48 LTSSM Fault Up"});
  }

  // The driver logs it only if it had asked for it.
  void reset(int slot) {
    Card& card = cards[slot];
    if (!can_log(slot) || card.stubborn || demands_reboot_) return;
    if (std::exchange(card.ailment, Ailment::kNone) == Ailment::kNeedsReset)
      log_xid(Claim::kReset, slot, 154, recovery(1, 0));
  }

  void load_driver() {
    if (std::exchange(driver_up, true)) return;
    for (Card& card : cards) {
      card.announced = false;
      if (!card.stubborn && card.ailment != Ailment::kOffBus) card.ailment = Ailment::kNone;
    }
    driver_version_ += dice_.below(2);
    add({.claim = Claim::kReload, .line = std::string(kDriverLoads)});
  }

  void reboot() {
    ++boot;
    now = {now.wall + 5min, 20s};
    driver_up = demands_reboot_ = false;
    for (Card& card : cards) {
      if (!card.stubborn) card.ailment = Ailment::kNone;
    }
    absent_.clear();
    for (const Card& card : cards) {
      if (card.ailment == Ailment::kOffBus) absent_.push_back(card.id);
    }
    add({.claim = Claim::kReboot});
    boot_starts = ring_starts = entries.size();
  }

  // These two need the power off, so a reboot must follow.
  void replace(int slot) {
    add({.claim = Claim::kRemoved, .card = cards[slot].id, .slot = slot});
    cards[slot] = {.id = cards_made_++};
  }
  void exchange(int one, int other) { std::swap(cards[one], cards[other]); }

  // Asking a hung GPU logs its Xid again.
  ProbeStatus ask(int slot) {
    const Card& card = cards[slot];
    const bool slow = slot == slow_slot && slow_probes-- > 0;
    const bool is_hung = card.ailment == Ailment::kLying || card.ailment == Ailment::kHanging;
    if (is_hung && (!card.announced || dice_.percent(30))) log_xid(Claim::kFault, slot, 119);
    if (card.ailment == Ailment::kOffBus) return ProbeStatus::kLost;
    return smi_hangs || slow || card.ailment == Ailment::kHanging ? ProbeStatus::kHung : ProbeStatus::kAnswered;
  }

  Snapshot probe() {
    Snapshot snapshot{.at = now.wall, .started = now.uptime, .boot = boot_id(), .bus = std::vector<BusDevice>()};
    snapshot.bus->push_back({.pci = {.bus = 0x80}, .is_switch = true, .driver = "nvidia-nvswitch"});
    snapshot.gpus.reserve(cards.size());
    for (int slot = 0; slot < std::ssize(cards); ++slot) {
      const Card& card = cards[slot];
      if (!is_on_bus(slot)) continue;
      const bool off_bus = card.ailment == Ailment::kOffBus;
      snapshot.bus->push_back({.pci = address(slot), .driver = driver_up ? "nvidia" : "", .all_ones = off_bus});
      GpuSnapshot& gpu =
          snapshot.gpus.emplace_back(GpuSnapshot{.pci = address(slot), .probe_status = ProbeStatus::kLeftOut});
      if (!driver_up) continue;
      gpu.index = static_cast<int>(snapshot.gpus.size()) - 1;
      gpu.uuid = card.uuid();
      gpu.probe_status = ask(slot);
      if (gpu.probe_status == ProbeStatus::kAnswered) read(card, gpu);
    }
    if (!snapshot.responded()) snapshot.problem = "no answer";
    return snapshot;
  }

  Pci address(int slot) const { return {.bus = static_cast<uint8_t>(first_bus + slot)}; }
  bool is_on_bus(int slot) const { return std::ranges::count(absent_, cards[slot].id) == 0; }
  bool demands_reboot() const { return demands_reboot_; }
  std::string boot_id() const { return fmt::format("boot-{}", boot); }

  std::vector<Card> cards;     // by slot
  std::vector<Entry> entries;  // of all boots
  size_t boot_starts = 0;
  size_t ring_starts = 0;  // the kernel has overwritten what came before
  Moment now{Time(1780000000s), 1h};
  int64_t step = 0;
  int boot = 0;
  int first_bus = 0x10;
  bool driver_up = false;
  bool smi_hangs = false;  // on every GPU, through no fault of theirs
  int slow_slot = -1;
  int slow_probes = 0;
  double sm_clock = 1980;

 private:
  static constexpr std::string_view kDriverLoads = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.54.15";

  std::string xid_line(int slot, int code, std::string_view text) const {
    return fmt::format("NVRM: Xid (PCI:0000:{:02x}:00): {}, {}", address(slot).bus, code, text);
  }
  static std::string recovery(int from, int to) {
    return fmt::format("GPU recovery action changed from 0x{} (A) to 0x{} (B)", from, to);
  }

  bool can_log(int slot) const { return driver_up && cards[slot].ailment != Ailment::kOffBus; }

  void add(Entry entry) {
    entry.step = pass();
    entry.boot = boot;
    entry.uptime = now.uptime;
    entries.push_back(std::move(entry));
  }

  void read(const Card& card, GpuSnapshot& gpu) const {
    const auto set = [&](Field field, Reading::Value value) {
      gpu.readings.set(field, Reading::observed(std::move(value), now.wall));
    };
    gpu.model = "H100";
    set(Field::kPower, card.ailment == Ailment::kLying ? 70.0 : 71 + static_cast<double>(step % 997) / 100);
    set(Field::kTemperature, 40.0);
    set(Field::kSmClock, sm_clock);
    set(Field::kDriverVersion, std::to_string(driver_version_));
    set(Field::kRecoveryAction, std::string(demands_reboot_                        ? "Reboot"
                                            : card.ailment == Ailment::kNeedsReset ? "Reset"
                                                                                   : "None"));
  }

  Dice& dice_;
  std::vector<int> absent_;  // cards that were not on the bus at this boot
  int cards_made_ = 0;
  int driver_version_ = 550;
  bool demands_reboot_ = false;
};

}  // namespace gpuwitness::sim
