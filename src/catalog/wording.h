// What an incident says, in any language. Every output gets its words here, so that all of them say the same. The
// words depend only on what /metrics publishes of an incident, which lets the gateway repeat them.
#pragma once

#include <string>

#include "catalog/language.h"
#include "model/event.h"
#include "model/incident.h"

namespace gpuwitness::catalog {

// The arguments that health gives any incident, beside those of its reason.
namespace argument {
constexpr const char* kIncident = "incident";                // its id
constexpr const char* kRecurred = "recurred";                // present if the fault came back after two reboots
constexpr const char* kNvidiaSmiIndex = "nvidia_smi_index";  // present if that differs from the GPU's number
constexpr const char* kClears = "clears";                    // of a kernel line: a phrase "clears.*"
constexpr const char* kAnswer = "answer";                    // likewise: a phrase "answer.*"
constexpr const char* kExpiresAfter = "expires_after";       // likewise: the value of --expire-after
constexpr const char* kOnset = "onset";      // when a fault began that opens an incident only once it has lasted
constexpr const char* kBmcSuspects = "bmc";  // the sensors of failed fans and supplies, which may be the cause
}  // namespace argument

// Whether only trusted readers may see an argument. A mount's path can name a tenant.
constexpr bool is_private_argument(std::string_view name) { return name == "path"; }

// When its fault began, as far as is known.
Time onset_of(const Incident& incident);

struct Wording {
  std::string summary;
  std::string remedy;
  std::string clears_when;
};

// An incident without a reason that this release knows is worded by its kind, code and action. Such incidents come
// from other releases, and from alerts of other tools. Its own English is kept where it has any.
Wording word(const Incident& incident, Language language);
// For a fault that dcgm-exporter shows of a node without an agent, where no command of ours can be run.
Wording word_without_agent(const Incident& incident, Language language);
// Sets the incident's summary, remedy and closes_when to the English for its reason.
void word_in_english(Incident& incident);

// What one kernel line says, outside any incident. It has no `clears_when`.
Wording word(const KernelEvent& event, Action action);

// The first sentence of the remedy, without what the circumstances add.
std::string first_step(const Incident& incident, Language language);

// "Xid 119", or the kind in words.
std::string title_in_words(Kind kind, std::optional<int> code, Language language = {});
// What closed an incident, such as "the GPU was replaced".
std::string describe_closing(ClosedBy closed_by, Language language);
// As subject_name(), for an incident that has an address.
std::string describe_subject(const Incident& incident, Language language);

// Takes out of an incident's words what would name a mount or its server.
void hide_private_words(Incident& incident);

}  // namespace gpuwitness::catalog
