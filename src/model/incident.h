#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/kind.h"
#include "model/message_arguments.h"
#include "model/operator_note.h"
#include "model/pci.h"
#include "model/reading.h"
#include "model/workload.h"

namespace gpuwitness {

// Whose health an incident lowers. A fault of the node, such as a switch's, can still take GPUs out of service.
enum class Scope : uint8_t { kNode, kGpu };
constexpr auto names_of(Scope) { return name_list("node", "gpu"); }

// One problem on one subject, from opening to the evidence that closed it. All text is sanitized.
struct Incident {
  std::string id;
  Kind kind = Kind::kXid;
  std::optional<int> code;
  std::optional<int> index;
  std::optional<Pci> pci;
  std::string uuid;
  std::string subject;  // tells apart incidents that share kind, code and address
  Health severity = Health::kDegraded;
  Action action = Action::kNone;
  bool drill = false;
  uint64_t count = 0;
  Time opened{};
  Time last_seen{};
  // A name in catalog/messages, from which every output takes its words. Empty if an earlier release stored it.
  std::string reason;
  MessageArguments arguments;
  std::string summary;  // in English, as are `remedy` and `closes_when`
  std::string remedy;
  std::string evidence;            // the first line, or the observation
  std::vector<std::string> lines;  // the first few kernel lines, followers included
  std::string process;             // named by the first line; not always the culprit
  std::optional<int> pid;
  std::vector<Process> processes;     // on the GPU when it opened
  std::vector<Workload> workloads;    // likewise
  bool keeps_out_of_service = false;  // it keeps at least one GPU out of service
  std::vector<Pci> cuts_off;          // the GPUs, if it is about the fabric
  std::optional<Check> check;         // the one that found it
  bool replay = false;
  bool survived_reboot = false;  // the node has rebooted while it was open
  Scope scope = Scope::kNode;
  std::vector<Pci> affected_gpus;          // the GPU that it is about, or those that need what it is about
  Action required_action = Action::kNone;  // to return its GPUs to service; kNone if it keeps none out
  std::string closes_when;
  std::optional<Time> closed;
  std::optional<ClosedBy> closed_by;
  std::string note;                 // the operator's, from set-healthy
  std::string by;                   // and the name that they gave
  std::optional<OperatorNote> ack;  // someone has it
};

}  // namespace gpuwitness
