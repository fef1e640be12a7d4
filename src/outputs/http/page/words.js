// The pages' own words. English is the key; {0} and {1} stand for values. An incident's words come from the agent.

/** @type {Record<string, string>} */
const chinese = {
  "healthy": "健康", "degraded": "降级", "unhealthy": "故障", "unknown": "未知", "silent": "失联",
  "nvidia-smi now counts the GPUs differently. Give it an address instead of a number.": "nvidia-smi 的 GPU 编号已改变，请改用 PCI 地址指定 GPU。",
  "Kernel lines and processes are hidden. Add ?token= and the agent's token to see them.": "内核日志与进程已隐藏。在网址后加上 ?token= 与代理的令牌即可查看。",
  "unsupported": "不支持", "unavailable": "读取失败", "stale, {0} old": "已过时 {0}",
  "works": "正常", "fails": "异常", "passing": "通过", "failing": "未通过", "waiting": "等待中",
  "DRILL": "演练", "REPLAY": "回放",
  "{0} s": "{0} 秒", "{0} min": "{0} 分钟", "{0} h": "{0} 小时", "{0} d": "{0} 天", "for {0}": "已持续 {0}",
  "Light / dark": "浅色 / 深色", "Updated {0}": "更新于 {0}", "Copy": "复制", "Copied": "已复制",
  "No answer from the agent.": "无法连接 agent。", "No answer about the fleet.": "无法获取集群数据。",
  "What you see is from {0}, and may no longer be true.": "以下是 {0} 的数据，可能已不再准确。",
  "REPLAY: this is a recording, not a live node.": "回放：这是录制的数据，不是真实节点的现状。",
  "DRILL: a test fault is open. It takes no GPU out of service.": "演练：存在测试故障，不会下线任何 GPU。",
  "Observation is paused until {0}.": "观测已暂停，直至 {0}。",
  "{0} of {1} GPUs in service": "{1} 块 GPU 中 {0} 块在役", "No NVIDIA GPU found.": "未发现 NVIDIA GPU。",
  "GPUs": "GPU", "the node": "节点", "{0} on {1}": "{1}：{0}", "out of service": "已下线",
  "Acknowledged": "已认领", "Acknowledged by {0}": "认领人 {0}", "Acknowledge": "认领", "Held by {0}": "人工停用，操作人 {0}",
  "{0} (until {1})": "{0}（至 {1}）", "Waits for a load test": "等待负载测试", "Not yet seen under load": "修复后尚未经过负载",
  "passed through to a guest": "已直通给虚拟机", "No workload seen": "未发现任务",
  "Do": "处理", "Clears when": "解除条件", "Hit": "受影响", "Seen": "原始记录", "Look closer": "查看详情",
  "Close by hand": "手动关闭", "Readings unchanged for {0}": "读数已 {0} 没有变化",
  "Power": "功耗", "Temperature": "温度", "Clock": "频率", "Load": "利用率", "Memory": "显存", "Fan": "风扇",
  "Recent readings": "近期读数", "Power, W": "功耗（W）", "Temperature, °C": "温度（°C）", "SM clock, MHz": "SM 频率（MHz）",
  "Thick line: {0}. A gap is missing data.": "粗线：{0}。断开处表示没有数据。",
  "Choose a GPU to follow its line. A gap is missing data.": "选择一块 GPU 以突出其曲线。断开处表示没有数据。",
  "Timeline": "时间线", "Opened": "发生", "Closed": "关闭", "Changed": "变化", "Reboot": "重启",
  "The node has started again.": "节点已重新启动。", "Nothing has happened yet.": "暂无记录。",
  "Sources and checks": "数据来源与检查", "A source fails: {0}. {1}": "数据来源异常：{0}。{1}",
  "Application": "应用错误", "The history cannot be loaded now.": "暂时无法加载历史记录。", "Loading…": "加载中…",
  "answers nvidia-smi again": "恢复响应 nvidia-smi", "no longer answers nvidia-smi": "不再响应 nvidia-smi",
  "yes": "是", "no": "否", "none": "无", "1 node": "1 个节点", "These figures are old: {0}": "以下为旧数据：{0}",
  "GPUs {0}": "GPU {0}", "{0} is broken.": "{0} 故障。", "{0} are broken.": "{0} 故障。",
  "{0} is degraded.": "{0} 降级。", "{0} are degraded.": "{0} 降级。", "The node has a fault: {0}.": "节点异常：{0}。",
  "For {0}: {1}": "{0}：{1}", "Only a drill is open. Nothing needs doing.": "目前只有演练，无需处理。",
  "Also": "相关事件", "and {0} more": "另有 {0} 项", "This accepts {0} GPUs as normal for the node.": "此操作会把 {0} 块 GPU 视为该节点的正常数量。",
  "Slow: {0} of {1} MHz": "偏慢：{0} / {1} MHz", "the driver gives no reason": "驱动未给出原因",
  "limit {0} W of {1} W": "功耗上限 {0} W（默认 {1} W）", "since {0}": "自 {0} 起", "since before the records begin": "有记录以来一直如此",
  "Unavailable: {0}": "读取失败：{0}", "Passed a load test at {0}": "已于 {0} 通过负载测试",
  "Records lost": "丢失的日志记录", "Checks that do not apply or are off: {0}": "不适用或已关闭的检查：{0}",
  "Fleet": "集群", "Filter": "筛选", "Export CSV": "导出 CSV", "GPU-hours lost": "损失的 GPU 时",
  "node, state, code, model or driver": "节点、状态、代码、型号或驱动",
  "Unhealthy GPUs": "故障 GPU", "Degraded GPUs": "降级 GPU", "Silent nodes": "失联节点", "Healthy GPUs": "健康 GPU",
  "{0} nodes": "{0} 个节点", "Out of service": "已下线 GPU", "Unknown GPUs": "状态未知的 GPU", "PAUSED": "已暂停",
  "Needs attention": "需要处理", "Show all {0}": "显示全部 {0} 个",
  "Every node, the worst first": "全部节点（最严重的在前）", "No node needs attention.": "没有需要处理的节点。",
  "No node matches, or Prometheus scrapes no agent.": "没有匹配的节点，或 Prometheus 未抓取任何 agent。",
  "Node": "节点", "Health": "状态", "Why, and what to do": "原因与处理", "UUID": "UUID", "Times out of service": "下线次数",
  "GPU-hours lost in 28 days": "28 天内损失的 GPU 时", "By code": "按代码", "By model": "按型号", "By driver": "按驱动",
  "Repeat offenders": "反复故障的 GPU", "No GPU has been out of service twice.": "没有 GPU 下线超过一次。",
  "{0} times": "{0} 次", "{0} in all": "共 {0}",
  "DCGM ONLY": "仅 DCGM", "SHARED NAME": "名称重复", "And {0} more. Filter to find one.": "另有 {0} 个，请用筛选查找。",
  "Seen through dcgm-exporter alone, which cannot show that a GPU is healthy.": "仅通过 dcgm-exporter 观测，无法证明 GPU 健康。",
  "More than one agent reports under this name.": "有多个 agent 使用这个名称。",
  "This may not be all, and nothing is called healthy.": "数据可能不完整，因此不将任何 GPU 视为健康。",
  "Nodes without an agent are not counted.": "未运行 agent 的节点不计入。",
  "{0} of them while the node was off. {1} more on those nodes' other GPUs, while the node was idle or off.":
    "其中 {0} 发生在节点关机期间。节点空闲或关机期间，这些节点的其他 GPU 另损失 {1}。",
};

// One row for each file of catalog/messages. The link in a page's header goes through them in this order.
const LANGUAGES = [
  {code: "en", name: "English", words: {}},
  {code: "zh", name: "中文", words: chinese},
];

const asked = (new URLSearchParams(location.search).get("lang") ?? navigator.language).toLowerCase();
const chosen = Math.max(LANGUAGES.findIndex(({code}) => asked.startsWith(code)), 0);
/** @type {Map<string, string>} */
const words = new Map(Object.entries(LANGUAGES[chosen].words));
export const language = LANGUAGES[chosen].code;
export const nextLanguage = LANGUAGES[(chosen + 1) % LANGUAGES.length];

/** @param {string} english @param {...(string | number)} values */
export function say(english, ...values) {
  const text = words.get(english) ?? english;
  return text.replace(/\{(\d)\}/g, (whole, place) => String(values[Number(place)] ?? whole));
}

/** The program's words for kinds, checks, readings and the like. @type {Record<string, string>} */
const names = await fetch("page/names.json").then((answer) => answer.json()).then((all) => all[language], () => ({}));

/** What people call a name that the JSON has. @param {string} group such as "kind" @param {string} name */
export const call = (group, name) => names?.[`${group}.${name}`] ?? name.replaceAll("_", " ");
