#include "alerting/phrases.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "catalog/catalog.h"

namespace gpuwitness::alerting {
namespace {

struct ChineseXid {
  int code;
  std::string_view meaning;
};

// Every fatal code, and the others that are often seen. The rest keep their English meaning.
constexpr ChineseXid kChineseXids[] = {
    {13, "计算或图形引擎异常"},
    {31, "GPU 缺页（非法地址）"},
    {32, "命令流在传往 GPU 途中损坏"},
    {38, "上下文切换固件看门狗超时"},
    {43, "程序出错后通道停止"},
    {44, "上下文切换时引擎出错"},
    {45, "通道因进程被杀或先前的错误而被拆除"},
    {46, "GPU 超时"},
    {48, "不可纠正的（双比特）ECC 错误"},
    {54, "辅助电源线未接"},
    {62, "电源管理微控制器停机"},
    {63, "显存行或页已标记为待退役"},
    {64, "显存行或页退役失败"},
    {74, "NVLink 错误"},
    {79, "GPU 掉总线"},
    {92, "可纠正 ECC 错误频发"},
    {94, "显存错误，仅影响一个程序"},
    {95, "显存错误未被隔离，影响所有程序"},
    {109, "上下文切换超时"},
    {110, "安全故障，GPU 已锁定"},
    {119, "GPU 固件（GSP）无响应"},
    {120, "GSP 固件崩溃"},
    {136, "NVLink 训练失败"},
    {140, "固件无法处理的 ECC 错误"},
    {143, "GPU 启动失败（FSP）"},
    {144, "NVLink 5 错误（SAW）"},
    {145, "NVLink 5 错误（RLW）"},
    {146, "NVLink 5 错误（TLW）"},
    {147, "NVLink 5 错误（TREX）"},
    {148, "NVLink 5 错误（NVLPW_CTRL）"},
    {149, "NVLink 5 错误（NETIR）"},
    {150, "NVLink 5 错误（MSE）"},
    {151, "机密计算密钥轮换失败"},
    {154, "驱动要求重置或重启"},
    {158, "GPU 严重超时"},
    {167, "PCIe 严重超时"},
    {169, "SEC2 微控制器停机"},
    {171, "Xid 48 的详情：错误位于 DRAM"},
    {172, "Xid 48 的详情：错误位于 SRAM"},
    {173, "Grace C2C 链路故障"},
    {175, "GSP 超时，原因在显存子系统"},
};

constexpr std::string_view kChineseKinds[] = {
    "",
    "NVSwitch 错误",
    "GPU 掉总线",
    "驱动无法初始化 GPU",
    "NVIDIA 库与内核模块版本不一致",
    "NVIDIA 驱动报告了没有 Xid 的故障",
    "PCIe 出现不可纠正错误或链路中断",
    "网卡故障",
    "磁盘或文件系统错误",
    "主机内存或机器检查错误",
    "内存不足，进程被内核杀死",
    "CPU 或任务卡在内核中",
    "NFS 服务器无响应",
    "GPU 丢失",
    "GPU 无响应",
    "GPU 读数冻结，固件可能已挂死",
    "GPU 缺少此前能给出的读数",
    "驱动要求重置或重启",
    "显存故障",
    "温度或供电导致持续降频",
    "PCIe 通道减少或 NVLink 中断",
    "硬件或驱动与已验证的配置不符",
    "无法读取内核日志或驱动无响应，故障将无法被发现",
    "NVSwitch 已从总线消失",
    "Fabric Manager 未运行或未完成 GPU 初始化",
    "CPU 严重过载",
    "文件描述符即将耗尽",
    "缺少所需的内核模块或库",
    "容器运行时或 kubelet 未在监听",
    "显卡出现老化迹象",
    "外部通知",
    "节点状况显示有故障，而其记录已随账本丢失",
};
static_assert(std::size(kChineseKinds) == names_of(Kind{}).size());

constexpr std::string_view kChineseActions[] = {"暂无需处理，留意是否复发。", "检查并重启该 GPU 上的程序。",
                                                "停止该 GPU 上的任务并重置它，或重启节点。", "排空并重启节点。",
                                                "送检硬件；仅重启不够。"};
static_assert(std::size(kChineseActions) == names_of(Action{}).size());

constexpr Phrase kEvidence[] = {
    {"the driver was reloaded or withdrew its demand, and the GPU answers (reset)",
     "驱动已重载或撤回了要求，且 GPU 有响应（reset）"},
    {"the node has had a reboot, and the fault has not come back", "节点已重启，故障未再出现（reboot）"},
    {"the card was replaced", "已换卡（replaced）"},
    {"an operator ran set-healthy", "运维人员执行了 set-healthy（operator）"},
    {"the log has been quiet about it for 24 hours", "24 小时内未复发（quiet）"},
    {"the kernel gave the all-clear", "内核报告问题已解除（all_clear）"},
    {"it was observed to be gone", "观测显示问题已消失（observed）"},
    {"the drill's time is up", "演练时间已到（drill_ended）"},
    {"it expired by --expire-after", "已按 --expire-after 过期（expired）"},
    {"the notice was withdrawn", "通知已撤回（withdrawn）"},
};
static_assert(std::size(kEvidence) == names_of(ClosedBy{}).size());

Phrase usual_clearing(const Incident& incident) {
  if (incident.drill) return {"the drill ends, or an operator runs set-healthy", "演练结束，或执行 set-healthy"};
  if (incident.kind == Kind::kNotice) return {"it is withdrawn", "通知被撤回"};
  const bool observed = incident.kind >= Kind::kMissing && incident.kind != Kind::kInherited;
  if (observed || incident.check || incident.subject == "ledger" || incident.subject == "outbox")
    return {"an observation shows it gone", "观测显示问题消失"};
  if (incident.kind == Kind::kInitFailed) return {"the GPU answers", "GPU 有响应"};
  if (incident.kind == Kind::kDriverMismatch) return {"the driver answers", "驱动有响应"};
  const bool fatal = incident.severity == Health::kUnhealthy;
  if (incident.action == Action::kInspectHardware && (fatal || names_a_gpu(incident.kind))) {
    return {"another card is in this slot, or an operator runs set-healthy", "换卡，或执行 set-healthy"};
  }
  if (!fatal) return {"24 hours pass without a repeat, or the node reboots", "24 小时内不再复发，或节点重启"};
  if (incident.action == Action::kResetGpu) {
    return {"the driver withdraws its demand, is reloaded, or the node reboots, and the GPU answers",
            "驱动撤回要求、重载或节点重启，且 GPU 有响应"};
  }
  return {"the node reboots and the GPU answers", "节点重启，且 GPU 有响应"};
}

}  // namespace

std::string meaning_of(const Incident& incident, Language language) {
  const bool coded = incident.kind == Kind::kXid || incident.kind == Kind::kSxid;
  if (coded && catalog::find(incident.kind, incident.code.value_or(-1)) == nullptr) return "";
  KernelEvent event{.kind = incident.kind, .code = incident.code};
  if (event.is_recovery_change()) {
    event.recovery_to = !incident.pci                          ? kRecoveryRebootNode
                        : incident.action == Action::kResetGpu ? kRecoveryResetGpu
                                                               : UINT32_MAX;
  }
  std::string english = incident.summary.empty() ? catalog::summary(event) : incident.summary;
  if (language == Language::kEnglish) return english;
  std::string chinese(kChineseKinds[static_cast<size_t>(incident.kind)]);
  // Which port, mount or module, or the cause that the driver states.
  if (incident.check || incident.kind == Kind::kNotice ||
      (!coded && incident.kind < Kind::kMissing && english != catalog::summary(event)))
    return fmt::format("{}（{}）", chinese, english);
  if (incident.kind != Kind::kXid) return chinese;
  const auto* row = std::ranges::find(kChineseXids, incident.code, &ChineseXid::code);
  return row == std::end(kChineseXids) ? english : std::string(row->meaning);
}

std::string remedy_of(const Incident& incident, Language language) {
  if (language == Language::kEnglish && !incident.remedy.empty()) return incident.remedy;
  const Phrase drill{"Nothing: this is a drill. For a real fault: ", "这是演练，无需处理。若为真实故障："};
  const Phrase close{" If the incident stays open after that, run gpuwitness set-healthy on the node.",
                     "若之后事件仍未关闭，请在该节点执行 gpuwitness set-healthy。"};
  const std::string lead(incident.drill ? drill.in(language) : "");
  const std::string end(catalog::needs_operator_to_close(incident) ? close.in(language) : "");
  if (language == Language::kEnglish)
    return lead + catalog::remedy(incident.kind, incident.action, incident.pci.has_value()) + end;
  // There is something to do that no action names, and only the English sentence says what.
  const bool has_own_remedy = incident.check || incident.kind == Kind::kInitFailed ||
                              incident.kind == Kind::kPcieError || incident.kind == Kind::kLink ||
                              incident.kind == Kind::kStorage;
  if (has_own_remedy && incident.action == Action::kNone && !incident.remedy.empty()) return incident.remedy;
  if (incident.kind >= Kind::kFabricManager && incident.kind != Kind::kWear && incident.kind != Kind::kInherited)
    return catalog::remedy(incident.kind, incident.action, false);
  if (incident.kind == Kind::kBlind) return "在该节点运行 gpuwitness doctor。";
  return lead + std::string(kChineseActions[static_cast<size_t>(incident.action)]) + end;
}

std::string clearing_of(const Incident& incident, Language language) {
  if (language == Language::kEnglish && !incident.closes_when.empty()) return incident.closes_when;
  return std::string(usual_clearing(incident).in(language));
}

std::string_view evidence_of(ClosedBy closed_by, Language language) {
  return kEvidence[static_cast<size_t>(closed_by)].in(language);
}

}  // namespace gpuwitness::alerting
