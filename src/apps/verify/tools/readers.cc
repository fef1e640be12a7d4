#include "apps/verify/tools/readers.h"

#include <re2/re2.h>

#include <map>

#include "base/text.h"

namespace gpuwitness::verify {
namespace {

// The length of the JSON object with which `text` starts; all of it if the object does not end.
size_t object_length(std::string_view text) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_in_string = !is_in_string;
    if (is_in_string && text[at] == '\\') ++at;
    if (is_in_string) continue;
    depth += static_cast<int>(text[at] == '{') - static_cast<int>(text[at] == '}');
    if (depth == 0) return at + 1;
  }
  return text.size();
}

// Takes off what srun --label, mpirun --tag-output and kubectl logs --timestamps put before each line. Tasks print at
// the same time, so the lines of each are brought together.
std::string without_labels(std::string_view output) {
  static const RE2 kLabel(R"((?:( *\d+: |\[\d+,\d+\])(?:<std(?:out|err)>: ?)?|\d{4}-\d\d-\d\dT[\d:.]+Z ))",
                          RE2::Latin1);
  std::map<std::string, std::string> by_task;
  for (const std::string_view line : split(output, "\n")) {
    re2::StringPiece rest(line.data(), line.size());
    std::string task;
    RE2::Consume(&rest, kLabel, &task);
    by_task[task].append(rest.data(), rest.size()).push_back('\n');
  }
  std::string text;
  for (const auto& [task, lines] : by_task) text += lines;
  return text;
}

}  // namespace

void Finding::add(Verdict other, std::string_view reason) {
  if (other > verdict) *this = {other, sanitize(trim(reason), 300)};
}

std::vector<std::string_view> lines_of(std::string_view output) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(output, "\n")) {
    for (const std::string_view part : split(line, "\r")) {
      if (!trim(part).empty()) lines.push_back(part);
    }
  }
  return lines;
}

void read_json_runs(std::string_view output, std::string_view key, const std::string& tool,
                    void (*read)(const Json&, ToolResult&), std::vector<ToolResult>& results) {
  const std::string quoted = fmt::format("\"{}\"", key);
  while (contains(output, quoted) && results.size() < kMaxToolRuns) {
    const size_t found = output.find(quoted);
    // DCGM has a test with the name "nvbandwidth".
    if (const std::string_view rest = output.substr(found + quoted.size()); !trim(rest).starts_with(':')) {
      output = rest;
      continue;
    }
    const size_t start = std::min(output.rfind('{', found), found);
    const std::string_view text = output.substr(start, object_length(output.substr(start)));
    output.remove_prefix(std::max(start + text.size(), found + quoted.size()));
    ToolResult& result = results.emplace_back(ToolResult{.tool = tool});
    try {
      read(parse_json(text).value_or(Json()), result);
    } catch (const std::exception&) {
      result.finding.add(Verdict::kInconclusive, "its JSON is cut off, or has an unknown shape");
    }
  }
}

Verdict verdict_on_cuda_error(std::string_view line) {
  static const RE2 kWrongCall(
      "(?i)invalid.device|out.of.memory|insufficient|no.cuda-capable|no.device|invalid usage|no kernel image|busy or "
      "unavailable|"
      "couldn't find|unsupported|not.supported",
      RE2::Latin1);
  return RE2::PartialMatch(std::string(line), kWrongCall) ? Verdict::kInconclusive : Verdict::kFailed;
}

TestedGpu* tested_gpu(ToolResult& result, int index) {
  const auto known = std::ranges::find(result.gpus, index, &TestedGpu::index);
  if (known != result.gpus.end()) return &*known;
  return result.gpus.size() < kMaxTestedGpus ? &result.gpus.emplace_back(TestedGpu{.index = index}) : nullptr;
}

std::vector<ToolResult> read_tool_results(std::string_view output, std::string_view host) {
  const std::string text = without_labels(output);
  std::vector<ToolResult> results;
  read_dcgmi(text, results);
  read_gpu_burn(text, results);
  read_nccl_tests(text, host, results);
  read_nvbandwidth(text, results);
  return results;
}

}  // namespace gpuwitness::verify
