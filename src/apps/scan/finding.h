// What saved logs contain, as `scan` reports it. Unlike an incident, a finding says nothing about the node's present
// state: a later reboot or reset does not cancel it.
#pragma once

#include <optional>
#include <string>

#include "model/event.h"

namespace gpuwitness::scan {

// The address of a GPU that saved readings give only a number, until its findings are complete.
constexpr Pci stand_in_address(uint8_t index) { return {.domain = 0xfffffff0, .bus = index}; }

// The events of one host that share kind, code, address and card.
struct Finding {
  std::string host;  // empty if nothing names the machine
  Kind kind = Kind::kXid;
  std::optional<int> code;
  std::optional<Pci> pci;
  std::optional<int> index;  // in place of `pci`, for saved readings without addresses
  std::string uuid;
  uint64_t count = 0;
  bool drill = false;  // user space wrote every one of its lines

  // From the worst line.
  Symptom symptom = Symptom::kNone;
  Action action = Action::kNone;
  EventClass event_class = EventClass::kInfo;
  bool node_wide = false;  // a demand for a reboot, which healthy GPUs print too
  std::string summary;
  std::string remedy;
  std::string evidence;
  std::string process;
  std::optional<int> pid;

  // From the first line.
  std::optional<Time> first_seen;
  std::string when;  // its time, as the log writes it
  std::string file;
  uint64_t line = 0;

  // From the last line.
  std::optional<Time> last_seen;
  std::string last_when;
  bool boot_followed = false;  // the logs show that the host has booted since

  EventKey key() const { return {kind, code, pci}; }
};

// An error in a job's log that points to hardware, or a boot in the time asked about. It is no proof, and is no part of
// the verdict.
struct Hint {
  std::string host;  // empty if the log does not say
  std::optional<int> rank;
  std::string summary;
  std::string evidence;
  uint64_t count = 1;
  std::optional<Time> first_seen;
  std::string when;
  std::string file;
  uint64_t line = 0;
};

}  // namespace gpuwitness::scan
