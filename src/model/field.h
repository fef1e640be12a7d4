// The readings that a GPU can give, and what is known about each. All of it comes from the rows of field_table.inc.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/enums.h"

namespace gpuwitness {

// Names one reading. Its number is only an index, so never compare two with `<`.
enum class Field : uint8_t {
#define READING(id, ...) id,
#include "model/field_table.inc"
#undef READING
};

inline constexpr std::array kAllFields = {
#define READING(id, ...) Field::id,
#include "model/field_table.inc"
#undef READING
};
constexpr size_t kFieldCount = kAllFields.size();

inline constexpr std::array<std::string_view, kFieldCount> kFieldNames = {
#define READING(id, name, ...) name,
#include "model/field_table.inc"
#undef READING
};
constexpr const auto& names_of(Field) { return kFieldNames; }

// One row of the table.
struct FieldInfo {
  // The unit in JSON. Metrics convert it to Prometheus's base unit.
  enum class Unit : uint8_t { kNoUnit, kWatts, kCelsius, kPercent, kMegahertz, kMebibytes, kMegabytesPerSecond };

  enum class Group : uint8_t {
    kPower,
    kJetson,  // no other GPU has these
    kCooling,
    kClocks,
    kLoad,
    kMemory,
    kEccErrors,
    kRowRemap,
    kRetiredPages,
    kPcie,
    kNvlink,
    kFabric,
    kRecovery,
    kSetup,  // modes and versions
    kProcesses,
    kActivity,
  };

  // Which differences between two snapshots are a Change, and so a row in the ledger.
  enum class ChangePolicy : uint8_t {
    kExact,       // every one
    kClockSteps,  // a step of 100 MHz or more, or a change of state
    kNoisy,       // only a change of state, as the value follows the load from second to second
    kIgnored,     // none
  };

  // What it means when the reading is absent.
  enum class Presence : uint8_t {
    kExpected,  // a GPU that has given it and stops has a fault: the check "partial" reports that
    kOptional,  // it can come and go for reasons that say nothing about the GPU
    kExtra,     // optional, and read seldom or only for other tools' metrics. JSON omits it until it has been read
  };

  Unit unit;
  Group group;
  ChangePolicy change_policy;
  Presence presence;
  std::string_view metric = {};  // empty if it has none. A name that ends in _total is a counter
  std::string_view help = {};
};

const FieldInfo& field_info(Field field);

inline bool is_extra(Field field) { return field_info(field).presence == FieldInfo::Presence::kExtra; }
// Whether its absence says nothing about the GPU. That includes the extra readings.
inline bool is_optional(Field field) { return field_info(field).presence != FieldInfo::Presence::kExpected; }

// Whether switching `mode` (kMigMode or kEccMode) can take `field` away. False for any other `mode`.
bool depends_on_mode(Field field, Field mode);

}  // namespace gpuwitness
