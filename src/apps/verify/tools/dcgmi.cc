// dcgmi diag -j, of DCGM 3 and 4. It prints a mere warning as Fail too, and exits 0 if it has skipped every test.
#include <set>

#include "apps/verify/tools/readers.h"
#include "base/text.h"

namespace gpuwitness::verify {
namespace {

// Of DCGM's error_severity.
constexpr int kMonitor = 1;
constexpr int kIsolate = 2;
constexpr int kConfiguration = 5;
constexpr int kReset = 6;

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : dump_json(value); }

std::optional<int> gpu_id_in(const Json& object) {
  if (object.value("entity_group", "GPU") != "GPU") return std::nullopt;
  for (const char* key : {"entity_id", "gpu_id", "gpu_ids"}) {
    if (object.contains(key)) return parse_integer<uint8_t>(text_of(object[key]));
  }
  return std::nullopt;
}

// A check of the deployment is about settings and software, unless it says otherwise.
Verdict verdict_on_warning(std::optional<int> severity, bool is_deployment, std::string_view test) {
  if (severity == kIsolate || severity == kReset) return Verdict::kFailed;
  if (severity == kConfiguration || severity == kMonitor) return Verdict::kInconclusive;
  const bool is_about_hardware = !is_deployment || contains(test, "Row Remap") || test == "Inforom";
  return is_about_hardware ? Verdict::kFailed : Verdict::kInconclusive;
}

void add_failure(const Json& outcome, const std::string& test, bool is_deployment, ToolResult& result) {
  Json warnings = outcome.value("warnings", Json::array());
  if (!warnings.is_array()) warnings = Json::array({warnings});
  if (warnings.empty()) warnings.push_back(outcome.at("status"));
  for (Json& warning : warnings) {
    if (!warning.is_object()) warning = Json::object({{"warning", warning}});
    const auto id = gpu_id_in(outcome) ? gpu_id_in(outcome) : gpu_id_in(warning);
    TestedGpu* gpu = id ? tested_gpu(result, *id) : nullptr;
    const auto severity = parse_integer<int>(text_of(warning.value("error_severity", Json())));
    const std::string words = text_of(warning.value("warning", warning.value("warnings", Json(""))));
    // DCGM 4.5.0 fails a GPU for copies that were running before the test.
    const bool is_failure = outcome.at("status") == "Fail" && !contains(words, "may affect the results");
    const Verdict verdict = is_failure ? verdict_on_warning(severity, is_deployment, test) : Verdict::kInconclusive;
    (gpu != nullptr ? gpu->finding : result.finding).add(verdict, fmt::format("{}: {}", test, words));
  }
}

void read_serials(const Json& json, ToolResult& result) {
  const Json of_version_3 = json.value("GPU Device Serials", Json::object());
  for (TestedGpu& gpu : result.gpus) {
    gpu.serial = text_of(of_version_3.value(std::to_string(gpu.index), Json("")));
    for (const Json& group : json.value("entity_groups", Json::array())) {
      for (const Json& entity : group.value("entities", Json::array())) {
        if (group.value("entity_group", "") == "GPU" && gpu_id_in(entity) == gpu.index)
          gpu.serial = entity.value("serial_num", "");
      }
    }
  }
}

// By DCGM's ids, outside the deployment's checks.
struct Coverage {
  std::set<int> computed;
  std::set<int> copied;
  std::set<int> skipped;

  void add(int id, std::string_view test, std::string_view status) {
    const bool only_copies = test == "pcie" || test == "PCIe" || test == "nvbandwidth";
    if (test == "context_create" || test == "Context Create") return;
    if (status == "Pass") (only_copies ? copied : computed).insert(id);
    if (status == "Skip") skipped.insert(id);
  }
  // Copies will do if no more was asked for.
  bool has_loaded(int id) const { return computed.contains(id) || (copied.contains(id) && !skipped.contains(id)); }
};

void read_test(const Json& test, bool is_deployment, Coverage& coverage, ToolResult& result) {
  const std::string test_name = test.value("name", "");
  const Json outcomes = test.value("results", Json::array());
  const auto has_cause = [](const Json& outcome) { return !outcome.value("warnings", Json::array()).empty(); };
  // One GPU's failure can be printed for all, and its cause only for that one.
  const bool names_culprit = std::ranges::any_of(outcomes, [&](const Json& outcome) {
    return outcome.at("status") == "Fail" && gpu_id_in(outcome) && has_cause(outcome);
  });
  bool has_failure = false;
  for (Json outcome : outcomes) {
    if (names_culprit && outcome.at("status") == "Fail" && !has_cause(outcome)) outcome["status"] = "Warn";
    const std::string status = outcome.at("status").get<std::string>();
    const auto id = gpu_id_in(outcome);
    if (id) tested_gpu(result, *id);
    if (id && !is_deployment) coverage.add(*id, test_name, status);
    const bool passes_with_warning = status == "Pass" && !is_deployment && has_cause(outcome);
    if (status != "Fail" && status != "Warn" && !passes_with_warning) continue;
    add_failure(outcome, test_name, is_deployment, result);
    has_failure = has_failure || !passes_with_warning;
  }
  const Json summary = test.value("test_summary", Json::object());
  if (summary.value("status", "") == "Fail" && !has_failure) add_failure(summary, test_name, is_deployment, result);
}

void read_diagnostic(const Json& json, ToolResult& result) {
  result.numbering = ToolResult::Numbering::kDriverIndexes;
  const Json& root = json.at(json.contains("DCGM Diagnostic") ? "DCGM Diagnostic" : "DCGM GPU Diagnostic");
  for (const Json* place : {&json, &root}) {
    if (place->contains("runtime_error"))
      result.finding.add(Verdict::kInconclusive, text_of(place->at("runtime_error")));
  }
  Coverage coverage;
  for (const Json& category : root.value("test_categories", Json::array())) {
    for (const Json& test : category.at("tests"))
      read_test(test, category.value("category", "") == "Deployment", coverage, result);
  }
  constexpr const char* kNoLoad = "no load test ran: level 1 has none, and some models skip them all";
  if (result.gpus.empty()) result.finding.add(Verdict::kInconclusive, kNoLoad);
  for (TestedGpu& gpu : result.gpus) {
    if (!coverage.has_loaded(gpu.index) && gpu.finding.verdict == Verdict::kPassed) gpu.why_not_loaded = kNoLoad;
  }
  read_serials(json, result);
}

}  // namespace

void read_dcgmi(std::string_view output, std::vector<ToolResult>& results) {
  for (const char* key : {"DCGM Diagnostic", "DCGM GPU Diagnostic"})
    read_json_runs(output, key, "dcgmi", read_diagnostic, results);
  if (contains(output, "| Diagnostic ") && contains(output, "| Result "))
    results.push_back({.tool = "dcgmi", .finding = {Verdict::kInconclusive, "its table is not read; add -j"}});
  if (contains(output, "Unable to connect to host engine"))
    results.push_back(
        {.tool = "dcgmi", .finding = {Verdict::kInconclusive, "it found no host engine; start nvidia-dcgm"}});
}

}  // namespace gpuwitness::verify
