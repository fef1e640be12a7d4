#include "model/report.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness {

Result<const GpuReport*> find_gpu(const Report& report, std::string_view selector) {
  const std::string wanted = lower(trim(selector));
  std::string_view address = wanted;
  consume(address, "pci:");  // as an Xid line spells it
  auto pci = parse_pci(address);
  if (!pci) pci = parse_pci("0000:" + wanted);  // as lspci spells it
  const auto index = parse_integer<int>(wanted);
  std::vector<std::string> known;
  std::vector<const GpuReport*> found;
  for (const GpuReport& gpu : report.gpus) {
    const bool by_index = index && gpu.index == index;
    if (gpu.pci == pci || by_index || (!wanted.empty() && lower(gpu.uuid) == wanted)) found.push_back(&gpu);
    known.push_back(gpu_name(gpu.index, gpu.pci));
  }
  if (found.size() == 1) return found[0];
  if (found.size() > 1) {
    return fail("'{}' could mean {} or {}, so give the address", sanitize(selector), found[0]->pci.text(),
                found[1]->pci.text());
  }
  if (known.empty()) return fail("there is no GPU '{}': the agent knows no GPU on this node", sanitize(selector));
  return fail("there is no GPU '{}'\n  Give the index, UUID or address of one of: {}", sanitize(selector),
              join(known, ", "));
}

const Incident* worst_out_of_service(const Report& report) {
  const auto worst = std::ranges::max_element(
      report.incidents, {}, [](const Incident& one) { return std::pair(one.keeps_out_of_service, one.action); });
  return worst != report.incidents.end() && worst->keeps_out_of_service ? &*worst : nullptr;
}

const GpuReport* first_set_aside(const Report& report) {
  auto gpu = std::ranges::find_if(report.gpus, [](const GpuReport& one) { return one.hold.has_value(); });
  if (gpu == report.gpus.end()) gpu = std::ranges::find(report.gpus, true, &GpuReport::awaits_test);
  return gpu == report.gpus.end() ? nullptr : &*gpu;
}

std::string standing_of(const GpuReport& gpu) {
  if (gpu.hold) return "held by " + gpu.hold->who_and_why();
  if (gpu.awaits_test) return "waits for a load test";
  return gpu.untested_since ? "not yet seen under load" : "";
}

std::string gpu_name(std::optional<int> index, const Pci& pci) {
  return index ? fmt::format("GPU {} ({})", *index, pci.text()) : "GPU " + pci.text();
}

std::string renumbering_note(std::optional<int> index, std::optional<int> nvidia_smi_index, const Pci& pci) {
  if (!index || !nvidia_smi_index || index == nvidia_smi_index) return "";
  return fmt::format("nvidia-smi now counts {} as {}; give it the address instead of a number.", gpu_name(index, pci),
                     *nvidia_smi_index);
}

std::string subject_name(Kind kind, std::optional<int> index, const std::optional<Pci>& pci) {
  if (!pci) return "node";
  const Addressee addressee = info_of(kind).addressee;
  if (addressee == Addressee::kSwitch) return "NVSwitch " + pci->text();
  if (addressee == Addressee::kAdapter) return "network adapter " + pci->text();
  if (addressee == Addressee::kPcieDevice && !index) return "PCIe device " + pci->text();
  return gpu_name(index, *pci);
}

std::string title_on_subject(const Incident& incident) {
  return fmt::format("{} on {}", title(incident.kind, incident.code),
                     subject_name(incident.kind, incident.index, incident.pci));
}

}  // namespace gpuwitness
