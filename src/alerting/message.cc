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
constexpr size_t kLongestEvidence = 300;

bool is_open_news(News news) { return news == News::kFiring || news == News::kReminder; }

Tone tone_of(const Card& card) {
  if (card.news == News::kRecovered) return Tone::kGood;
  if (card.news == News::kStillDegraded || card.news == News::kContactLost) return Tone::kWarning;
  if (!is_open_news(card.news)) return Tone::kNeutral;
  return card.severity == Health::kUnhealthy ? Tone::kBad : Tone::kWarning;
}

bool closed_by(const Card& card, ClosedBy how) {
  return std::ranges::count(card.incidents, how, &Incident::closed_by) > 0;
}

Phrase headline_of(const Card& card) {
  const bool unhealthy = card.severity == Health::kUnhealthy;
  switch (card.news) {
    case News::kFiring:
      return unhealthy ? Phrase{"Unhealthy", "故障"} : Phrase{"Degraded", "降级"};
    case News::kReminder:
      return unhealthy ? Phrase{"Reminder, unhealthy", "提醒，仍有故障"} : Phrase{"Reminder, degraded", "提醒，降级中"};
    case News::kRecovered:
      return {"Recovered", "已恢复"};
    case News::kStillDegraded:
      return {"Still degraded", "仍然降级"};
    case News::kContactLost:
      return {"Contact lost", "失去联系"};
    case News::kContactBack:
      return {"Contact is back", "已重新取得联系"};
    case News::kDrillEnded:
      return {"Drill ended", "演练结束"};
    case News::kClosed:
      break;
  }
  if (closed_by(card, ClosedBy::kOperator)) return {"Closed by operator", "已由运维人员关闭"};
  if (closed_by(card, ClosedBy::kWithdrawn)) return {"Notice withdrawn", "通知已撤回"};
  return closed_by(card, ClosedBy::kExpired) ? Phrase{"Expired", "已过期"}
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
  Writer(const Card& card, Language language) : card_(card), language_(language) {}

  std::string title() const {
    std::vector<std::string> gpus;
    for (const Subject& subject : card_.subjects) {
      if (!subject.is_node()) gpus.push_back(short_name(subject));
    }
    std::vector<std::string> faults;
    for (const Incident& one : card_.incidents) {
      if (!one.closed_by || card_.news != News::kStillDegraded) faults.push_back(gpuwitness::title(one.kind, one.code));
    }
    if (faults.empty() && !card_.alert.empty()) faults.push_back(card_.alert);
    return fmt::format("{}{}{}: {}{}{}", card_.replay ? say({"REPLAY ", "【回放】"}) : "",
                       card_.drill ? say({"DRILL ", "【演练】"}) : "", say(headline_of(card_)), card_.node,
                       gpus.empty() ? "" : " " + listed(gpus), faults.empty() ? "" : " (" + listed(faults) + ")");
  }

  // The title, with its warning or what to do about an open fault.
  std::string digest_line() const {
    if (!card_.unproven.empty()) return title() + say({". ", "。"}) + doubt();
    const auto worst = std::ranges::max_element(card_.incidents, {}, &Incident::action);
    return title() +
           (is_open_news(card_.news) && worst != card_.incidents.end() ? fmt::format(", {}", name(worst->action)) : "");
  }

  std::vector<std::string> lines() {
    add_warning();
    for (size_t i = 0; i < std::min(card_.incidents.size(), kIncidentsShown); ++i) add_incident(card_.incidents[i]);
    if (card_.incidents.size() > kIncidentsShown)
      add({"Further incidents", "其他事件"}, std::to_string(card_.incidents.size() - kIncidentsShown));
    if (card_.incidents.empty()) add_alert();
    add_times();
    if (card_.details_missing)
      lines_.push_back(say({"Prometheus did not answer, so details are missing.", "Prometheus 无响应，缺少详情。"}));
    if (is_open_news(card_.news)) add_impact();
    for (const Incident& one : std::span(card_.incidents).first(std::min(card_.incidents.size(), kIncidentsShown))) {
      if (!one.closed_by) add({"Seen", "原始记录"}, printable(one.evidence, kLongestEvidence));
    }
    return std::move(lines_);
  }

 private:
  std::string say(Phrase phrase) const { return std::string(phrase.in(language_)); }

  std::string subject_of(const Incident& one) const {
    return one.pci     ? subject_name(one.kind, one.index, one.pci)
           : one.index ? short_name({.index = one.index})
                       : card_.node;
  }

  std::string doubt() const {
    std::vector<std::string> faults;
    faults.reserve(card_.unproven.size());
    for (const Incident& one : card_.unproven)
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
    if (card_.news == News::kContactLost) {
      lines_.push_back(
          say({"The alert ended, but no newer sample says how the node is. Treat it as still broken; you will hear "
               "when more is known.",
               "告警已结束，但没有更新的采样能说明节点状况。请仍按故障对待；有新情况会再通知。"}));
    } else if (card_.news == News::kClosed) {
      lines_.push_back(say({"Nothing shows that the fault is gone.", "没有证据表明故障已排除。"}));
    } else if (!card_.unproven.empty()) {
      lines_.push_back(doubt());
    } else if (card_.news == News::kRecovered && card_.incidents.empty()) {
      add({"Evidence", "依据"}, card_.readings_move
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
      const bool is_evidence = card_.news != News::kClosed && !is_on_trust(one.closed_by);
      add(is_evidence ? Phrase{"Evidence", "依据"} : Phrase{"Closed because", "关闭原因"},
          std::string(evidence_of(*one.closed_by, language_)));
      add({"Note", "备注"}, printable(one.note, kLongestEvidence));
    } else if (is_open_news(card_.news) || card_.news == News::kStillDegraded) {
      add({"Do", "处理"}, remedy_of(one, language_));
      add({"Clears when", "解除条件"}, clearing_of(one, language_));
    }
  }

  void add_alert() {
    for (const Subject& subject : card_.subjects) {
      if (subject.pci) add({"On", "对象"}, gpu_name(subject.index, *subject.pci));
    }
    if (!is_open_news(card_.news)) return;
    add({"What", "故障"}, card_.alert_summary);
    Phrase advice{"Look at the node. Where the agent runs, gpuwitness status names the fault and its remedy.",
                  "查看该节点。若其上运行了 agent，gpuwitness status 会给出故障与处理建议。"};
    if (card_.alert == "GpuAgentSilent") {
      advice = {"Check that the node is up, that the agent runs, and that Prometheus can reach it.",
                "检查节点是否在线、agent 是否运行、Prometheus 能否访问它。"};
    } else if (card_.alert.starts_with("GpuTelemetry")) {
      advice = {"Check whether work on this GPU makes progress. If not, have the node drained and rebooted.",
                "检查该 GPU 上的任务是否仍有进展；若没有，请排空并重启节点。"};
    }
    add({"Do", "处理"}, say(advice));
  }

  void add_times() {
    Time end = card_.at;
    const auto last = std::ranges::max_element(card_.incidents, {}, &Incident::closed);
    const bool over = card_.news == News::kRecovered || card_.news == News::kClosed || card_.news == News::kDrillEnded;
    if (over && last != card_.incidents.end()) end = last->closed.value_or(end);
    add({"Since", "开始于"}, plain_time(card_.since));
    if (card_.news != News::kFiring || end - card_.since >= 1min) {
      add(over ? Phrase{"Duration", "持续时间"} : Phrase{"So far", "已持续"},
          fmt::format("{} ({})", format_duration(end - card_.since), say({"to ", "至 "}) + plain_time(end)));
    }
  }

  void add_impact() {
    for (const OwnerShare& share : card_.owners) {
      const Phrase words = share.in_cluster
                               ? Phrase{"{}, {} on this node of {} in the cluster", "{}，本节点 {} 个 / 全集群共 {} 个"}
                               : Phrase{"{}, {} on this node", "{}，本节点 {} 个"};
      add({"A reboot hits", "重启将影响"},
          fmt::format(fmt::runtime(say(words)), share.owner, share.on_node, share.in_cluster.value_or(0)));
    }
    for (const GpuLine& gpu : card_.gpus) {
      const bool failed =
          std::ranges::any_of(card_.subjects, [&](const Subject& subject) { return subject.same_gpu(gpu); });
      lines_.push_back(fmt::format("{}: {}{}", short_name(gpu), gpu.work.empty() ? "-" : listed(gpu.work),
                                   failed ? say({" ◀ failed", " ◀ 故障"}) : ""));
    }
  }

  const Card& card_;
  Language language_;
  std::vector<std::string> lines_;
};

}  // namespace

Message compose(std::span<const Card> cards, Language language) {
  if (cards.size() == 1)
    return {Writer(cards[0], language).title(), tone_of(cards[0]), Writer(cards[0], language).lines()};
  Message digest{.tone = Tone::kGood};
  std::set<std::string_view> nodes;
  for (const Card& card : cards) {
    nodes.insert(card.node);
    digest.tone = std::max(digest.tone, tone_of(card));
    digest.lines.push_back(Writer(card, language).digest_line());
  }
  if (std::ranges::all_of(cards, &Card::replay)) digest.title += Phrase{"REPLAY ", "【回放】"}.in(language);
  if (std::ranges::all_of(cards, &Card::drill)) digest.title += Phrase{"DRILL ", "【演练】"}.in(language);
  digest.title += language == Language::kChinese
                      ? fmt::format("汇总：{} 个节点的 {} 条 GPU 消息", nodes.size(), cards.size())
                      : fmt::format("Digest: {} GPU cards from {}", cards.size(), counted(nodes.size(), "node"));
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

Card stripped(Card card) {
  card.gpus.clear();
  card.owners.clear();
  card.alert_summary.clear();
  for (auto* incidents : {&card.incidents, &card.unproven}) {
    for (Incident& one : *incidents) {
      one.evidence = one.note = one.process = "";
      one.lines.clear();
      one.processes.clear();
    }
  }
  return card;
}

}  // namespace gpuwitness::alerting
