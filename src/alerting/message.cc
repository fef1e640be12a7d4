#include "alerting/message.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/event.h"
#include "model/report.h"

namespace gpuwitness::alerting {
namespace {

constexpr size_t kNamedInTitle = 3;
constexpr size_t kIncidentsShown = 8;
constexpr size_t kMaxEvidenceLength = 300;

bool is_open_news(NotificationType type) {
  return type == NotificationType::kFiring || type == NotificationType::kReminder;
}

Tone tone_of(const Notification& notification) {
  if (notification.type == NotificationType::kRecovered) return Tone::kGood;
  if (notification.type == NotificationType::kStillDegraded || notification.type == NotificationType::kContactLost)
    return Tone::kWarning;
  if (!is_open_news(notification.type)) return Tone::kNeutral;
  return notification.severity == Health::kUnhealthy ? Tone::kBad : Tone::kWarning;
}

bool closed_by(const Notification& notification, ClosedBy how) {
  return std::ranges::count(notification.incidents, how, &Incident::closed_by) > 0;
}

Phrase headline_of(const Notification& notification) {
  const bool unhealthy = notification.severity == Health::kUnhealthy;
  switch (notification.type) {
    case NotificationType::kFiring:
      return unhealthy ? Phrase{"Unhealthy", "故障"} : Phrase{"Degraded", "降级"};
    case NotificationType::kReminder:
      return unhealthy ? Phrase{"Reminder, unhealthy", "提醒，仍有故障"} : Phrase{"Reminder, degraded", "提醒，降级中"};
    case NotificationType::kRecovered:
      return {"Recovered", "已恢复"};
    case NotificationType::kStillDegraded:
      return {"Still degraded", "仍然降级"};
    case NotificationType::kContactLost:
      return {"Contact lost", "失去联系"};
    case NotificationType::kContactBack:
      return {"Contact is back", "已重新取得联系"};
    case NotificationType::kDrillEnded:
      return {"Drill ended", "演练结束"};
    case NotificationType::kClosed:
      break;
  }
  if (closed_by(notification, ClosedBy::kOperator)) return {"Closed by operator", "已由运维人员关闭"};
  if (closed_by(notification, ClosedBy::kCancelled)) return {"Notice withdrawn", "通知已撤回"};
  return closed_by(notification, ClosedBy::kExpired) ? Phrase{"Expired", "已过期"}
                                                     : Phrase{"Closed without evidence", "已关闭，无证据"};
}

std::string short_name(const Subject& gpu) {
  return "GPU " + (gpu.index ? std::to_string(*gpu.index) : gpu.pci ? gpu.pci->text() : gpu.uuid);
}

std::string listed(const std::vector<std::string>& names) {
  std::vector<std::string> distinct;
  for (const std::string& one : names) {
    if (std::ranges::count(distinct, one) == 0) distinct.push_back(one);
  }
  const size_t more = distinct.size() - std::min(distinct.size(), kNamedInTitle);
  distinct.resize(distinct.size() - more);
  return join(distinct, ", ") + (more > 0 ? fmt::format(" +{}", more) : "");
}

class Writer {
 public:
  Writer(const Notification& notification, Language language) : notification_(notification), language_(language) {}

  std::string title() const {
    std::vector<std::string> gpus;
    for (const Subject& subject : notification_.subjects) {
      if (!subject.is_node()) gpus.push_back(short_name(subject));
    }
    std::vector<std::string> faults;
    for (const Incident& one : notification_.incidents) {
      if (!one.closed_by || notification_.type != NotificationType::kStillDegraded)
        faults.push_back(gpuwitness::title(one.kind, one.code));
    }
    if (faults.empty() && !notification_.alert.empty()) faults.push_back(notification_.alert);
    return fmt::format("{}{}{}: {}{}{}", notification_.replay ? say({"REPLAY ", "【回放】"}) : "",
                       notification_.drill ? say({"DRILL ", "【演练】"}) : "", say(headline_of(notification_)),
                       notification_.node, gpus.empty() ? "" : " " + listed(gpus),
                       faults.empty() ? "" : " (" + listed(faults) + ")");
  }

  // The title, with its warning or what to do about an open fault.
  std::string digest_line() const {
    if (!notification_.unproven.empty()) return title() + say({". ", "。"}) + doubt();
    const auto worst = std::ranges::max_element(notification_.incidents, {}, &Incident::action);
    return title() + (is_open_news(notification_.type) && worst != notification_.incidents.end()
                          ? fmt::format(", {}", name(worst->action))
                          : "");
  }

  std::vector<std::string> lines() {
    add_warning();
    for (size_t i = 0; i < std::min(notification_.incidents.size(), kIncidentsShown); ++i)
      add_incident(notification_.incidents[i]);
    if (notification_.incidents.size() > kIncidentsShown)
      add({"Further incidents", "其他事件"}, std::to_string(notification_.incidents.size() - kIncidentsShown));
    if (notification_.incidents.empty()) add_alert();
    add_times();
    if (notification_.details_missing)
      lines_.push_back(say({"Prometheus did not answer, so details are missing.", "Prometheus 无响应，缺少详情。"}));
    if (is_open_news(notification_.type)) add_impact();
    for (const Incident& one :
         std::span(notification_.incidents).first(std::min(notification_.incidents.size(), kIncidentsShown))) {
      if (!one.closed_by) add({"Seen", "原始记录"}, sanitize(one.evidence, kMaxEvidenceLength));
    }
    return std::move(lines_);
  }

 private:
  std::string say(Phrase phrase) const { return std::string(phrase.in(language_)); }

  std::string subject_of(const Incident& one) const {
    return one.pci     ? subject_name(one.kind, one.index, one.pci)
           : one.index ? short_name({.index = one.index})
                       : notification_.node;
  }

  std::string doubt() const {
    std::vector<std::string> faults;
    faults.reserve(notification_.unproven.size());
    for (const Incident& one : notification_.unproven)
      faults.push_back(fmt::format("{} {}", subject_of(one), gpuwitness::title(one.kind, one.code)));
    return say({"May still be broken, as nothing shows a repair of: ", "可能仍有故障，以下故障没有修复的证据："}) +
           listed(faults);
  }

  // A line that several incidents share stands once.
  void add(Phrase label, const std::string& text) {
    std::string line = say(label) + say({": ", "："}) + text;
    if (!text.empty() && std::ranges::count(lines_, line) == 0) lines_.push_back(std::move(line));
  }

  void add_warning() {
    if (notification_.type == NotificationType::kContactLost) {
      lines_.push_back(
          say({"The alert ended, but no newer sample says how the node is. Treat it as still broken; you will hear "
               "when more is known.",
               "告警已结束，但没有更新的采样能说明节点状况。请仍按故障对待；有新情况会再通知。"}));
    } else if (notification_.type == NotificationType::kClosed) {
      lines_.push_back(say({"Nothing shows that the fault is gone.", "没有证据表明故障已排除。"}));
    } else if (!notification_.unproven.empty()) {
      lines_.push_back(doubt());
    } else if (notification_.type == NotificationType::kRecovered && notification_.incidents.empty()) {
      add({"Evidence", "依据"}, notification_.readings_move
                                    ? say({"its readings are back, and moving", "读数已重新出现并在变化"})
                                    : say({"a sample taken after the fault says healthy", "故障之后的采样显示健康"}));
    }
  }

  void add_incident(const Incident& one) {
    const std::string meaning = meaning_of(one, language_);
    add(one.closed_by ? Phrase{"Was", "原故障"} : Phrase{"What", "故障"},
        fmt::format("{}, {}{}", subject_of(one), gpuwitness::title(one.kind, one.code),
                    meaning.empty() ? "" : ", " + meaning));
    if (one.closed_by) {
      const bool is_evidence = notification_.type != NotificationType::kClosed && !is_on_trust(one.closed_by);
      add(is_evidence ? Phrase{"Evidence", "依据"} : Phrase{"Closed because", "关闭原因"},
          std::string(evidence_of(*one.closed_by, language_)));
      add({"Note", "备注"}, sanitize(one.note, kMaxEvidenceLength));
    } else if (is_open_news(notification_.type) || notification_.type == NotificationType::kStillDegraded) {
      add({"Do", "处理"}, remedy_of(one, language_));
      add({"Clears when", "解除条件"}, clearing_of(one, language_));
    }
  }

  void add_alert() {
    for (const Subject& subject : notification_.subjects) {
      if (subject.pci) add({"On", "对象"}, gpu_name(subject.index, *subject.pci));
    }
    if (!is_open_news(notification_.type)) return;
    add({"What", "故障"}, notification_.alert_summary);
    Phrase advice{"Look at the node. Where the agent runs, gpuwitness status names the fault and its remedy.",
                  "查看该节点。若其上运行了 agent，gpuwitness status 会给出故障与处理建议。"};
    if (notification_.alert == "GpuAgentSilent") {
      advice = {"Check that the node is up, that the agent runs, and that Prometheus can reach it.",
                "检查节点是否在线、agent 是否运行、Prometheus 能否访问它。"};
    } else if (notification_.alert.starts_with("GpuTelemetry")) {
      advice = {"Check whether work on this GPU makes progress. If not, have the node drained and rebooted.",
                "检查该 GPU 上的任务是否仍有进展；若没有，请排空并重启节点。"};
    }
    add({"Do", "处理"}, say(advice));
  }

  void add_times() {
    Time end = notification_.at;
    const auto last = std::ranges::max_element(notification_.incidents, {}, &Incident::closed);
    const bool over = notification_.type == NotificationType::kRecovered ||
                      notification_.type == NotificationType::kClosed ||
                      notification_.type == NotificationType::kDrillEnded;
    if (over && last != notification_.incidents.end()) end = last->closed.value_or(end);
    add({"Since", "开始于"}, plain_time(notification_.since));
    if (notification_.type != NotificationType::kFiring || end - notification_.since >= 1min) {
      add(over ? Phrase{"Duration", "持续时间"} : Phrase{"So far", "已持续"},
          fmt::format("{} ({})", format_duration(end - notification_.since), say({"to ", "至 "}) + plain_time(end)));
    }
  }

  void add_impact() {
    for (const OwnerShare& share : notification_.owners) {
      const Phrase words = share.in_cluster
                               ? Phrase{"{}, {} on this node of {} in the cluster", "{}，本节点 {} 个 / 全集群共 {} 个"}
                               : Phrase{"{}, {} on this node", "{}，本节点 {} 个"};
      add({"A reboot hits", "重启将影响"},
          fmt::format(fmt::runtime(say(words)), share.owner, share.on_node, share.in_cluster.value_or(0)));
    }
    for (const GpuLine& gpu : notification_.gpus) {
      const bool failed =
          std::ranges::any_of(notification_.subjects, [&](const Subject& subject) { return subject.same_gpu(gpu); });
      lines_.push_back(fmt::format("{}: {}{}", short_name(gpu), gpu.work.empty() ? "-" : listed(gpu.work),
                                   failed ? say({" ◀ failed", " ◀ 故障"}) : ""));
    }
  }

  const Notification& notification_;
  Language language_;
  std::vector<std::string> lines_;
};

}  // namespace

Message compose(std::span<const Notification> notifications, Language language) {
  if (notifications.size() == 1)
    return {Writer(notifications[0], language).title(), tone_of(notifications[0]),
            Writer(notifications[0], language).lines()};
  Message digest{.tone = Tone::kGood};
  std::set<std::string_view> nodes;
  for (const Notification& notification : notifications) {
    nodes.insert(notification.node);
    digest.tone = std::max(digest.tone, tone_of(notification));
    digest.lines.push_back(Writer(notification, language).digest_line());
  }
  if (std::ranges::all_of(notifications, &Notification::replay))
    digest.title += Phrase{"REPLAY ", "【回放】"}.in(language);
  if (std::ranges::all_of(notifications, &Notification::drill))
    digest.title += Phrase{"DRILL ", "【演练】"}.in(language);
  digest.title +=
      language == Language::kChinese
          ? fmt::format("汇总：{} 个节点的 {} 条 GPU 消息", nodes.size(), notifications.size())
          : fmt::format("Digest: {} GPU cards from {}", notifications.size(), counted(nodes.size(), "node"));
  return digest;
}

Message shortened(Message message, size_t count, Language language) {
  const size_t left_out = message.lines.size() - std::min(count, message.lines.size());
  if (left_out == 0) return message;
  message.lines.resize(count);
  message.lines.push_back(
      fmt::format(fmt::runtime(Phrase{"Lines left out: {}", "省略行数：{}"}.in(language)), left_out));
  return message;
}

Notification stripped(Notification notification) {
  notification.gpus.clear();
  notification.owners.clear();
  notification.alert_summary.clear();
  for (auto* incidents : {&notification.incidents, &notification.unproven}) {
    for (Incident& one : *incidents) {
      one.evidence = one.note = one.process = "";
      one.lines.clear();
      one.processes.clear();
    }
  }
  return notification;
}

}  // namespace gpuwitness::alerting
