// What the node's management controller (BMC) says. Plain values; all text is sanitized.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuwitness {

enum class BmcPart : uint8_t { kFan, kPowerSupply, kTemperature, kBoard };

struct BmcSensor {
  enum class State : uint8_t {
    kGood,
    kFailed,
    kAbsent,  // it says that its part is not there
    kUnread,  // it gives no reading: nothing is fitted, or the BMC did not answer
  };

  std::string key;     // names and numbers repeat, so this has both and the entity
  std::string name;    // for people; with its entity if others share it
  std::string entity;  // the physical part, such as "10.2" for the second supply
  BmcPart part = BmcPart::kBoard;
  State state = State::kUnread;
  std::string reading;
  bool shows_its_part = false;  // it proves that a fan or a supply is fitted
};

struct BmcLogEntry {
  std::string identity;  // the same at every reading. It has no date, as those are often wrong
  std::string sensor;
  std::string event;
  bool is_board_fault = false;
};

struct BmcSnapshot {
  std::vector<BmcSensor> sensors;
  std::optional<std::vector<BmcLogEntry>>
      log;              // all of it, oldest first; absent unless it has changed and was read whole
  std::string problem;  // why the BMC did not answer in full
};

}  // namespace gpuwitness
