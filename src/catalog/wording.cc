#include "catalog/wording.h"

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/guess.h"
#include "catalog/symptoms.h"
#include "model/report.h"

namespace gpuwitness::catalog {
namespace {

// Null if the incident lacks it.
const std::string* argument_of(const Incident& incident, std::string_view name) {
  const auto found = incident.arguments.find(name);
  return found == incident.arguments.end() ? nullptr : &found->second;
}

// The phrase that an argument names.
std::optional<Phrase> phrase_in(const Incident& incident, std::string_view name) {
  const std::string* value = argument_of(incident, name);
  return value == nullptr ? std::nullopt : Phrase::find(*value);
}

std::string summary_of(const Incident& incident, const ReasonText& text, Language language) {
  MessageArguments arguments = incident.arguments;
  if (has_code(incident.kind)) {
    const Entry* entry = find(incident.kind, incident.code.value_or(-1));
    arguments["meaning"] =
        entry != nullptr ? language.translate_meaning(entry->meaning) : language.say("meaning.unknown");
  }
  return fill_in(text.summary, arguments).value_or(std::string(text.public_summary));
}

// A kernel line's own remedy is written for its usual action. A policy, or the fault's return, can choose another.
bool has_own_remedy(const Incident& incident, const ReasonText& text) {
  if (text.remedy.empty()) return false;
  if (!text.clears_when.empty()) return true;
  const SymptomEntry* symptom = find_symptom(from_name<Symptom>(text.reason).value_or(Symptom::kNone));
  return incident.action == (symptom != nullptr ? symptom->action : info_of(incident.kind).action);
}

Phrase usual_remedy(const Incident& incident) {
  const KindInfo& kind = info_of(incident.kind);
  switch (incident.action) {
    case Action::kNone:
      // Where the kind usually needs an action, this incident needs something that no action names.
      return kind.action == Action::kNone ? Phrase("action.none") : Phrase("action.ask_the_node");
    case Action::kCheckApplication:
      return "action.check_application";
    case Action::kResetGpu:
      return "action.reset_gpu";
    case Action::kReboot:
      return "action.reboot";
    case Action::kInspectHardware:
      break;
  }
  const bool is_about_gpu = names_a_gpu(incident.kind) || (kind.addressee == Addressee::kGpu && incident.pci);
  return is_about_gpu ? Phrase("action.inspect_hardware") : Phrase("action.inspect_other_hardware");
}

MessageArguments remedy_arguments(const Incident& incident, Language language) {
  MessageArguments arguments = incident.arguments;
  const bool has_id = arguments.contains(argument::kIncident);
  arguments["set_healthy"] = has_id ? language.say("set_healthy.by_id", arguments) : language.say("set_healthy.plain");
  if (incident.pci) arguments["pci"] = incident.pci->text();
  return arguments;
}

std::string bare_remedy(const Incident& incident, const ReasonText& text, Language language) {
  const std::string* clears = argument_of(incident, argument::kClears);
  if (clears != nullptr && *clears == "clears.after_reboot") return language.say("action.after_reboot");
  if (!has_own_remedy(incident, text)) return language.say(usual_remedy(incident));
  return fill_in(text.remedy, remedy_arguments(incident, language)).value_or(language.say("action.ask_the_node"));
}

std::string remedy_of(const Incident& incident, const ReasonText& text, Language language) {
  MessageArguments arguments = remedy_arguments(incident, language);
  const bool has_id = arguments.contains(argument::kIncident);
  // Each circumstance wraps its own phrase around the remedy so far.
  std::string& remedy = arguments["remedy"] = bare_remedy(incident, text, language);
  if (arguments.contains(argument::kBmcSuspects)) remedy = language.say("remedy.bmc", arguments);
  if (incident.drill) remedy = language.say("remedy.drill", arguments);
  if (arguments.contains(argument::kRecurred)) remedy = language.say("remedy.recurred", arguments);
  if (has_id && text.clears_when.empty() && needs_operator_to_close(incident))
    remedy = language.say("remedy.then_close", arguments);
  if (const std::string* number = argument_of(incident, argument::kNvidiaSmiIndex); number != nullptr && incident.pci) {
    remedy = language.say("remedy.renumbered",
                          {{"gpu", gpu_name(incident.index, *incident.pci)}, {"number", *number}, {"remedy", remedy}});
  }
  return remedy;
}

std::string clearing_of(const Incident& incident, const ReasonText& text, Language language) {
  const auto clears = phrase_in(incident, argument::kClears);
  if (!clears) return std::string(text.clears_when);
  const Phrase answer = phrase_in(incident, argument::kAnswer).value_or(Phrase("answer.this_gpu"));
  std::string clears_when = language.say(*clears, {{"answer", language.say(answer)}});
  const std::string* expires_after = argument_of(incident, argument::kExpiresAfter);
  if (expires_after == nullptr) return clears_when;
  return language.say("clears.or_expires", {{"clears_when", clears_when}, {"expires_after", *expires_after}});
}

Wording word_reason(const Incident& incident, Reason reason, Language language) {
  const ReasonText& text = language.text_of(reason);
  return {summary_of(incident, text, language), remedy_of(incident, text, language),
          clearing_of(incident, text, language)};
}

Wording word_by_kind(Incident incident, Language language) {
  const Reason reason = guess_reason(incident);
  const bool is_kernel_line = language.text_of(reason).clears_when.empty();
  incident.arguments = is_kernel_line ? guess_clearing(incident) : MessageArguments();
  if (incident.kind == Kind::kNotice && !incident.summary.empty()) incident.arguments["text"] = incident.summary;
  Wording wording = word_reason(incident, reason, language);
  if (is_kernel_line && needs_operator_to_close(incident))
    wording.remedy = language.say("remedy.then_close_on_node", {{"remedy", wording.remedy}});
  return wording;
}

}  // namespace

Time onset_of(const Incident& incident) {
  const std::string* onset = argument_of(incident, argument::kOnset);
  std::string_view text = onset != nullptr ? std::string_view(*onset) : "";
  return consume_time(text).value_or(incident.opened);
}

Wording word(const Incident& incident, Language language) {
  if (const auto reason = Reason::find(incident.reason)) return word_reason(incident, *reason, language);
  Wording wording = word_by_kind(incident, language);
  if (!language.is_english()) return wording;
  if (!incident.summary.empty()) wording.summary = incident.summary;
  if (!incident.remedy.empty()) wording.remedy = incident.remedy;
  if (!incident.closes_when.empty()) wording.clears_when = incident.closes_when;
  return wording;
}

Wording word_without_agent(const Incident& incident, Language language) {
  return {word(incident, language).summary, language.say(usual_remedy(incident)), language.say("clears.without_agent")};
}

void word_in_english(Incident& incident) {
  Wording wording = word(incident, Language());
  incident.summary = std::move(wording.summary);
  incident.remedy = std::move(wording.remedy);
  incident.closes_when = std::move(wording.clears_when);
}

Wording word(const KernelEvent& event, Action action) {
  const Incident incident{.kind = event.kind, .code = event.code, .pci = event.pci, .action = action};
  return word_reason(incident, reason_of(event), Language());
}

std::string first_step(const Incident& incident, Language language) {
  const Reason reason = Reason::find(incident.reason).value_or(guess_reason(incident));
  const std::string remedy = bare_remedy(incident, language.text_of(reason), language);
  const std::string full_stop = language.say("full_stop");
  return contains(remedy, full_stop) ? fmt::format("{}{}", before(remedy, full_stop), trim(full_stop)) : remedy;
}

std::string title_in_words(Kind kind, std::optional<int> code, Language language) {
  return language.call("kind", name(kind)) + (code ? fmt::format(" {}", *code) : "");
}

std::string describe_closing(ClosedBy closed_by, Language language) {
  const auto phrase = Phrase::find(fmt::format("closed_by.{}", name(closed_by)));
  return phrase ? language.say(*phrase) : std::string(name(closed_by));
}

std::string describe_subject(const Incident& incident, Language language) {
  const Addressee addressee = info_of(incident.kind).addressee;
  const MessageArguments address = {{"pci", incident.pci ? incident.pci->text() : ""}};
  if (addressee == Addressee::kAdapter) return language.say("subject.adapter", address);
  if (addressee == Addressee::kPcieDevice && !incident.index) return language.say("subject.pcie_device", address);
  return subject_name(incident.kind, incident.index, incident.pci);
}

void hide_private_words(Incident& incident) {
  const bool is_of_mount = incident.check == Check::kDisks || incident.check == Check::kMounts;
  if (is_of_mount || incident.kind == Kind::kNfs) incident.subject.clear();
  if (!is_of_mount) return;
  std::erase_if(incident.arguments, [](const auto& argument) { return is_private_argument(argument.first); });
  incident.summary.clear();
  incident.summary = word(incident, Language()).summary;
}

}  // namespace gpuwitness::catalog
