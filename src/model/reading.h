// What was read of one GPU. Plain values: nothing here blocks, and any thread may use its own copy.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "model/driver_words.h"
#include "model/field.h"

namespace gpuwitness {

// One value of a snapshot. A missing value is a state of its own, and never a special number.
struct Reading {
  enum class State : uint8_t {
    kUnsupported,  // this GPU or driver does not have it
    kUnavailable,  // it could not be read this time
    kObserved,
  };
  using Value = std::variant<double, bool, std::string, std::vector<std::string>>;
  struct Forbidden {};
  using Meaning =
      std::variant<std::monostate, Forbidden, RecoveryAction, FabricState, FabricStatus, FabricHealth, Throttling>;

  State state = State::kUnsupported;
  Value value;  // observed only, as are `at` and `fresh`
  Time at{};
  bool fresh = true;
  Meaning meaning;     // of the driver's words in `value` or `reason`. Readings::set() fills it; JSON does not hold it
  std::string reason;  // unavailable only

  static Reading observed(Value value, Time at) { return {State::kObserved, std::move(value), at}; }
  static Reading unavailable(std::string why) { return {.state = State::kUnavailable, .reason = std::move(why)}; }

  bool is_observed() const { return state == State::kObserved; }
  // This user may not read it, which says nothing about the GPU.
  bool is_forbidden() const { return std::holds_alternative<Forbidden>(meaning); }

  // The value, if it is observed, fresh and of this type.
  template <class T>
  std::optional<T> get() const {
    return if_current(std::get_if<T>(&value));
  }
  // The same for its meaning.
  template <class T>
  std::optional<T> as() const {
    return if_current(std::get_if<T>(&meaning));
  }

 private:
  template <class T>
  std::optional<T> if_current(const T* held) const {
    if (held == nullptr || !is_observed() || !fresh) return std::nullopt;
    return *held;
  }
};
constexpr auto names_of(Reading::State) { return name_list("unsupported", "unavailable", "observed"); }

// Every reading of one GPU. The accessors give nothing unless the reading is observed and fresh.
struct Readings {
  std::array<Reading, kFieldCount> all;

  // For a GPU that has not answered, so that it is not even known what it supports.
  static Readings unavailable(const std::string& why);

  // Stores a reading that comes from outside the program, and gives the driver's words in it their meaning.
  void set(Field field, Reading reading);

  Reading& operator[](Field field) { return all[static_cast<size_t>(field)]; }
  const Reading& operator[](Field field) const { return all[static_cast<size_t>(field)]; }

  std::optional<double> number(Field field) const { return (*this)[field].get<double>(); }
  std::optional<bool> flag(Field field) const { return (*this)[field].get<bool>(); }
  // For display. To decide anything, use the enums below.
  std::optional<std::string> text(Field field) const { return (*this)[field].get<std::string>(); }
  // For display too: their names, and the masks of unknown ones. Empty if they were not read.
  std::vector<std::string> throttle_reasons() const;

  std::optional<RecoveryAction> recovery_action() const { return (*this)[Field::kRecoveryAction].as<RecoveryAction>(); }
  std::optional<FabricState> fabric_state() const { return (*this)[Field::kFabricState].as<FabricState>(); }
  std::optional<FabricStatus> fabric_status() const { return (*this)[Field::kFabricStatus].as<FabricStatus>(); }
  // Nothing for a `field` that is not about the fabric's health.
  std::optional<FabricHealth> fabric_health(Field field) const { return (*this)[field].as<FabricHealth>(); }
  std::optional<Throttling> throttling() const { return (*this)[Field::kThrottleReasons].as<Throttling>(); }

  // The values keep their time, and stop counting as evidence.
  void mark_stale();
};

// For people: "71.5", "yes", "sw_power_cap, sync_boost", "unsupported".
std::string to_string(const Reading& reading);

// A compute process on a GPU.
struct Process {
  int pid = 0;
  std::string name;
  std::optional<double> memory_mib;
  std::string job;  // in Slurm
};

}  // namespace gpuwitness
