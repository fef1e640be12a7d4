#include "alerting/message.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/wording.h"
#include "model/event.h"
#include "model/report.h"

namespace gpuwitness::alerting {
namespace {

using catalog::Phrase;

constexpr size_t kNamedInTitle = 3;
constexpr size_t kIncidentsShown = 8;
constexpr size_t kMaxEvidenceLength = 300;

bool is_about_open_fault(NotificationType type) {
  return type == NotificationType::kFiring || type == NotificationType::kReminder ||
         type == NotificationType::kAcknowledged;
}

bool is_about_ended_fault(NotificationType type) {
  return type == NotificationType::kRecovered || type == NotificationType::kClosed ||
         type == NotificationType::kDrillEnded || type == NotificationType::kEnded;
}

Tone tone_of(const Notification& notification) {
  if (notification.type == NotificationType::kRecovered)
    return notification.other_faults.empty() ? Tone::kGood : Tone::kWarning;
  if (notification.type == NotificationType::kStillDegraded || notification.type == NotificationType::kContactLost)
    return Tone::kWarning;
  if (!is_about_open_fault(notification.type) || notification.type == NotificationType::kAcknowledged)
    return Tone::kNeutral;
  return notification.severity == Health::kUnhealthy ? Tone::kBad : Tone::kWarning;
}

bool any_closed_by(const Notification& notification, ClosedBy how) {
  return std::ranges::count(notification.incidents, how, &Incident::closed_by) > 0;
}

Phrase headline_of(const Notification& notification) {
  const bool is_unhealthy = notification.severity == Health::kUnhealthy;
  const bool is_other = notification.topic == Topic::kOther;
  switch (notification.type) {
    case NotificationType::kFiring:
      if (is_other) return "title.alert";
      return is_unhealthy ? Phrase("title.unhealthy") : Phrase("title.degraded");
    case NotificationType::kReminder:
      if (is_other) return "title.alert_reminder";
      return is_unhealthy ? Phrase("title.still_unhealthy_reminder") : Phrase("title.still_degraded_reminder");
    case NotificationType::kAcknowledged:
      return "title.acknowledged";
    case NotificationType::kRecovered:
      return "title.recovered";
    case NotificationType::kStillDegraded:
      return "title.still_degraded";
    case NotificationType::kContactLost:
      return "title.contact_lost";
    case NotificationType::kContactBack:
      return "title.contact_back";
    case NotificationType::kDrillEnded:
      return "title.drill_ended";
    case NotificationType::kRetired:
      return "title.retired";
    case NotificationType::kEnded:
      return "title.alert_ended";
    case NotificationType::kClosed:
      break;
  }
  // Of several ways in which its incidents closed, a person's word is the one that a reader most needs to know.
  if (any_closed_by(notification, ClosedBy::kOperator)) return "title.closed_by_operator";
  if (any_closed_by(notification, ClosedBy::kCancelled)) return "title.notice_withdrawn";
  if (any_closed_by(notification, ClosedBy::kExpired)) return "title.expired";
  return "title.closed_without_evidence";
}

// For an alert behind which no incident is known.
Phrase advice_for(std::string_view alert) {
  if (alert == "GpuAgentSilent") return "advice.agent_silent";
  if (alert.starts_with("GpuTelemetry")) return "advice.telemetry";
  if (alert == "GpuVanished") return "advice.vanished";
  if (alert == "GpuRemapFailed") return "action.inspect_hardware";
  return "advice.look_at_node";
}

Phrase explanation_of(Retirement::Cause cause) {
  if (cause == Retirement::Cause::kRenamed) return "line.renamed";
  return cause == Retirement::Cause::kScaledDown ? Phrase("line.scaled_down") : Phrase("line.retired");
}

std::string short_name(const Subject& gpu) {
  if (gpu.index) return fmt::format("GPU {}", *gpu.index);
  return "GPU " + (gpu.pci ? gpu.pci->text() : gpu.uuid);
}

// "a, b, c +2"
std::string listed(const std::vector<std::string>& names) {
  std::vector<std::string> distinct;
  for (const std::string& name : names) {
    if (std::ranges::count(distinct, name) == 0) distinct.push_back(name);
  }
  const size_t more = distinct.size() - std::min(distinct.size(), kNamedInTitle);
  distinct.resize(distinct.size() - more);
  return join(distinct, ", ") + (more > 0 ? fmt::format(" +{}", more) : "");
}

class MessageWriter {
 public:
  MessageWriter(const Notification& notification, Language language, const TimeZone& zone)
      : notification_(notification), language_(language), zone_(zone) {}

  std::string title() const {
    std::vector<std::string> gpus;
    for (const Subject& subject : notification_.subjects) {
      if (!subject.is_node()) gpus.push_back(short_name(subject));
    }
    std::vector<std::string> faults;
    for (const Incident& incident : notification_.incidents) {
      if (!incident.closed_by || notification_.type != NotificationType::kStillDegraded)
        faults.push_back(catalog::title_in_words(incident.kind, incident.code, language_));
    }
    if (faults.empty() && !notification_.alert.empty()) faults.push_back(notification_.alert);

    std::string text;
    if (notification_.replay) text += language_.say("title.replay");
    const catalog::Phrase headline = headline_of(notification_);
    if (notification_.drill && headline.name() != "title.drill_ended") text += language_.say("title.drill");
    text += language_.say(headline) + ": ";
    if (notification_.node.empty())
      return text + notification_.alert + (notification_.cluster.empty() ? "" : " (" + notification_.cluster + ")");
    text += full_name(notification_.cluster, notification_.node);
    if (!gpus.empty()) text += " " + listed(gpus);
    if (!faults.empty()) text += " (" + listed(faults) + ")";
    return text;
  }

  // The title, with its warning or what to do about an open fault.
  std::string digest_line() const {
    if (!notification_.unproven.empty()) return title() + language_.say("full_stop") + unproven_warning();
    if (is_final(notification_.type) && !notification_.other_faults.empty())
      return title() + language_.say("full_stop") + other_faults_warning();
    if (!is_about_open_fault(notification_.type) || notification_.incidents.empty()) return title();
    const auto worst = std::ranges::max_element(notification_.incidents, {}, &Incident::action);
    return fmt::format("{}, {}", title(), language_.call("action", name(worst->action)));
  }

  std::vector<std::string> lines() {
    const std::vector<Incident>& all = notification_.incidents;
    const auto shown = std::span(all).first(std::min(all.size(), kIncidentsShown));
    add_warning();
    for (const Incident& incident : shown) add_incident(incident);
    if (all.size() > shown.size()) add("label.further_incidents", std::to_string(all.size() - shown.size()));
    if (all.empty()) add_alert();
    if (notification_.name_is_shared) lines_.push_back(language_.say("line.name_is_shared"));
    add_other_faults();
    add_holds();
    add_waits_for_a_test();
    add_times();
    if (notification_.details_missing) lines_.push_back(language_.say("line.details_missing"));
    if (is_about_open_fault(notification_.type)) add_impact();
    for (const Incident& incident : shown) {
      if (!incident.closed_by) add("label.seen", sanitize(incident.evidence, kMaxEvidenceLength));
    }
    return std::move(lines_);
  }

 private:
  std::string subject_of(const Incident& incident) const {
    if (incident.pci) return catalog::describe_subject(incident, language_);
    return incident.index ? short_name({.index = incident.index}) : notification_.node;
  }

  std::string list_faults(const std::vector<Incident>& incidents) const {
    std::vector<std::string> faults;
    faults.reserve(incidents.size());
    for (const Incident& incident : incidents)
      faults.push_back(
          fmt::format("{} {}", subject_of(incident), catalog::title_in_words(incident.kind, incident.code, language_)));
    return listed(faults);
  }

  std::string unproven_warning() const {
    return language_.say("line.unproven", {{"faults", list_faults(notification_.unproven)}});
  }

  std::string other_faults_warning() const {
    return language_.say("label.still_broken") + language_.say("colon") + list_faults(notification_.other_faults);
  }

  void add_other_faults() {
    const std::vector<Incident>& faults = notification_.other_faults;
    if (faults.size() > kIncidentsShown) return lines_.push_back(other_faults_warning());
    for (const Incident& fault : faults)
      add("label.still_broken",
          list_faults({fault}) + language_.say("full_stop") + catalog::word(fault, language_).remedy);
  }

  void add_holds() {
    std::map<std::string, std::vector<std::string>> gpus_by_note;
    for (const Hold& hold : notification_.holds)
      gpus_by_note[sanitize(hold.who_and_why(), kMaxEvidenceLength)].push_back(short_name({hold.pci, hold.index}));
    for (const auto& [who, gpus] : gpus_by_note)
      add("label.held", language_.say("line.held", {{"gpu", listed(gpus)}, {"who", who}}));
  }

  void add_waits_for_a_test() {
    std::vector<std::string> gpus;
    gpus.reserve(notification_.awaiting_test.size());
    for (const Subject& gpu : notification_.awaiting_test) gpus.push_back(short_name(gpu));
    if (!gpus.empty()) add("label.awaits_test", listed(gpus));
  }

  void add_acknowledgement(const Incident& incident) {
    if (!incident.ack) return;
    const std::string who = sanitize(incident.ack->who_and_why(), kMaxEvidenceLength);
    const Time until = incident.ack->until.value_or(Time());
    const bool stops_reminders = !incident.closed_by && until > notification_.at;
    add("label.acknowledged",
        stops_reminders ? language_.say("line.acknowledged", {{"who", who}, {"until", zone_.format(until)}}) : who);
  }

  void add_retirement(const Retirement& retirement) {
    lines_.push_back(
        language_.say(explanation_of(retirement.cause), {{"by", retirement.by}, {"name", retirement.new_name}}));
    add("label.note", retirement.note);
  }

  // A line that several incidents share stands once.
  void add(Phrase label, const std::string& text) {
    std::string line = language_.say(label) + language_.say("colon") + text;
    if (!text.empty() && std::ranges::count(lines_, line) == 0) lines_.push_back(std::move(line));
  }

  void add_warning() {
    if (notification_.retirement) {
      add_retirement(*notification_.retirement);
    } else if (notification_.type == NotificationType::kContactLost) {
      lines_.push_back(language_.say("line.contact_lost"));
    } else if (notification_.type == NotificationType::kClosed) {
      lines_.push_back(language_.say("line.no_evidence"));
    } else if (!notification_.unproven.empty()) {
      lines_.push_back(unproven_warning());
    } else if (notification_.type == NotificationType::kRecovered && notification_.incidents.empty()) {
      add("label.evidence",
          language_.say(notification_.readings_move ? Phrase("line.readings_move") : Phrase("line.healthy_sample")));
    }
  }

  void add_incident(const Incident& incident) {
    const catalog::Wording wording = notification_.has_no_agent ? catalog::word_without_agent(incident, language_)
                                                                : catalog::word(incident, language_);
    std::string what =
        fmt::format("{}, {}", subject_of(incident), catalog::title_in_words(incident.kind, incident.code, language_));
    const bool is_unknown_code = incident.code && catalog::find(incident.kind, *incident.code) == nullptr;
    if (!is_unknown_code) what += ", " + wording.summary;

    if (incident.closed_by) {
      const bool is_evidence = notification_.type != NotificationType::kClosed && !is_on_trust(incident.closed_by);
      add("label.was", what);
      add(is_evidence ? Phrase("label.evidence") : Phrase("label.closed_because"),
          catalog::describe_closing(*incident.closed_by, language_));
      add("label.closed_by", incident.by);
      add("label.note", sanitize(incident.note, kMaxEvidenceLength));
      add_acknowledgement(incident);
      return;
    }
    add("label.what", what);
    add_acknowledgement(incident);
    if (is_about_open_fault(notification_.type) || notification_.type == NotificationType::kStillDegraded) {
      add("label.do", wording.remedy);
      add("label.clears_when", wording.clears_when);
      std::vector<std::string> hit;
      hit.reserve(incident.workloads.size());
      for (const Workload& workload : incident.workloads) hit.push_back(workload.name());
      add("label.hit", listed(hit));
    }
  }

  void add_alert() {
    for (const Subject& subject : notification_.subjects) {
      if (subject.pci) add("label.on", gpu_name(subject.index, *subject.pci));
    }
    if (!is_about_open_fault(notification_.type)) return;
    const auto summary = language_.is_english() ? std::nullopt : Phrase::find("alert." + notification_.alert);
    add("label.what", summary ? language_.say(*summary) : notification_.alert_summary);
    if (notification_.topic == Topic::kHealth) add("label.do", language_.say(advice_for(notification_.alert)));
  }

  void add_times() {
    const bool has_ended = is_about_ended_fault(notification_.type);
    Time end = notification_.at;
    const auto last = std::ranges::max_element(notification_.incidents, {}, &Incident::closed);
    if (has_ended && last != notification_.incidents.end()) end = last->closed.value_or(end);
    const Duration length = end - notification_.since;
    add("label.since", zone_.format(notification_.since));
    if (notification_.type == NotificationType::kFiring && length < 1min) return;
    add(has_ended ? Phrase("label.duration") : Phrase("label.so_far"),
        language_.say("line.until", {{"duration", format_duration(length)}, {"end", zone_.format(end)}}));
  }

  void add_impact() {
    for (const OwnerShare& share : notification_.owners) {
      const MessageArguments arguments = {{"owner", share.owner},
                                          {"here", std::to_string(share.on_node)},
                                          {"all", std::to_string(share.in_cluster.value_or(0))}};
      add("label.reboot_hits",
          language_.say(share.in_cluster ? Phrase("line.owner_in_cluster") : Phrase("line.owner"), arguments));
    }
    for (const GpuLine& gpu : notification_.gpus) {
      if (gpu.work.empty()) continue;
      const bool has_failed =
          std::ranges::any_of(notification_.subjects, [&](const Subject& subject) { return subject.same_gpu(gpu); });
      lines_.push_back(fmt::format("{}: {}{}", short_name(gpu), listed(gpu.work),
                                   has_failed ? language_.say("line.failed_mark") : ""));
    }
  }

  const Notification& notification_;
  Language language_;
  TimeZone zone_;
  std::vector<std::string> lines_;
};

Message compose_digest(std::span<const Notification> notifications, Language language) {
  Message digest{.tone = Tone::kGood};
  std::set<std::string> nodes;
  for (const Notification& notification : notifications) {
    if (!notification.node.empty()) nodes.insert(full_name(notification.cluster, notification.node));
    digest.tone = std::max(digest.tone, tone_of(notification));
    digest.lines.push_back(MessageWriter(notification, language, {}).digest_line());
  }
  if (std::ranges::all_of(notifications, &Notification::replay)) digest.title += language.say("title.replay");
  if (std::ranges::all_of(notifications, &Notification::drill)) digest.title += language.say("title.drill");
  digest.title +=
      language.say(nodes.size() == 1 ? Phrase("title.digest_of_one_node") : Phrase("title.digest"),
                   {{"count", std::to_string(notifications.size())}, {"nodes", std::to_string(nodes.size())}});
  return digest;
}

}  // namespace

Message compose(std::span<const Notification> notifications, Language language, const TimeZone& zone) {
  if (notifications.size() != 1) return compose_digest(notifications, language);
  MessageWriter writer(notifications[0], language, zone);
  return {writer.title(), tone_of(notifications[0]), writer.lines()};
}

Message shortened(Message message, size_t count, Language language) {
  if (message.lines.size() <= count) return message;
  const size_t left_out = message.lines.size() - count;
  message.lines.resize(count);
  message.lines.push_back(language.say("line.left_out", {{"count", std::to_string(left_out)}}));
  return message;
}

Notification stripped(Notification notification) {
  notification.gpus.clear();
  notification.owners.clear();
  notification.holds.clear();
  notification.alert_summary.clear();
  for (auto* incidents : {&notification.incidents, &notification.unproven, &notification.other_faults}) {
    for (Incident& incident : *incidents) {
      incident.evidence = incident.note = incident.process = "";
      incident.lines.clear();
      if (incident.ack) incident.ack->note.clear();
      incident.processes.clear();
      incident.workloads.clear();
    }
  }
  return notification;
}

}  // namespace gpuwitness::alerting
