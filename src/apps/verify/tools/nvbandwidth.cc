// nvbandwidth, as text or JSON. Its "Passed" only means "measured", so the GPUs are compared with each other.
#include <re2/re2.h>

#include "apps/verify/tools/readers.h"
#include "base/text.h"

namespace gpuwitness::verify {
namespace {

using Matrix = std::vector<std::vector<double>>;  // 0 for N/A

// In the other tests, healthy GPUs differ up to twofold.
bool is_comparable(std::string_view test) {
  return test == "host_to_device_memcpy_ce" || test == "device_to_host_memcpy_ce" ||
         test == "device_to_device_memcpy_read_ce" || test == "device_to_device_memcpy_write_ce";
}

double cell_value(std::string_view cell) { return std::max(consume_decimal(cell).value_or(0), 0.0); }

// The upper median of its column, and between GPUs also of its row: one bad peer then lowers no other GPU.
double speed_of(const Matrix& matrix, size_t gpu) {
  std::vector<double> column;
  for (const std::vector<double>& row : matrix) column.push_back(gpu < row.size() ? row[gpu] : 0);
  const auto middle = [](std::vector<double> values) {
    std::erase(values, 0);
    std::ranges::sort(values);
    return values.empty() ? 0 : values[values.size() / 2];
  };
  const bool is_between_gpus = matrix.size() > 1 && matrix.size() == matrix[0].size();
  return is_between_gpus && gpu < matrix.size() ? std::min(middle(column), middle(matrix[gpu])) : middle(column);
}

void add_matrix(const std::string& test, const Matrix& matrix, ToolResult& result) {
  if (matrix.empty() || contains(test, "latency") || result.measurements.size() >= kMaxToolRuns) return;
  Measurement speed{test, "GB/s", catalog::Threshold::kTestBandwidth};
  for (size_t gpu = 0; gpu < std::min(matrix[0].size(), kMaxTestedGpus); ++gpu) {
    speed.values.push_back(speed_of(matrix, gpu));
    TestedGpu* tested = tested_gpu(result, static_cast<int>(gpu));
    if (tested != nullptr && speed.values.back() > 0 && tested->finding.verdict == Verdict::kInconclusive)
      tested->finding = {};
  }
  if (is_comparable(test)) result.measurements.push_back(std::move(speed));
}

// "3: NVIDIA H800 (00000000:37:00)". Old releases give no address.
void add_device(std::string_view text, ToolResult& result) {
  static const RE2 kAddress(R"(\(([[:xdigit:]]+:[[:xdigit:]]+:[[:xdigit:]]+)\))", RE2::Latin1);
  const auto index = parse_integer<uint8_t>(before(text, ":"));
  TestedGpu* gpu = index ? tested_gpu(result, *index) : nullptr;
  if (gpu == nullptr) return;
  RE2::PartialMatch(std::string(text), kAddress, &gpu->address);
  gpu->finding.add(Verdict::kInconclusive, "nothing was measured on it");
}

void add_error(std::string_view line, ToolResult& result) {
  if (contains(line, "Invalid value when checking the pattern") || contains(line, "h_errorFlag == 0")) {
    result.has_wrong_results = true;
    result.finding.add(Verdict::kFailed, "a copy was corrupt");
  } else if (contains(line, " in expression ") || contains(line, "CUDA_ERROR_") || contains(line, "cudaError")) {
    result.finding.add(verdict_on_cuda_error(line), line);
  }
}

void read_bandwidth_json(const Json& json, ToolResult& result) {
  const Json& root = json.at("nvbandwidth");
  for (const Json& device : root.value("GPU Device list", Json::array())) add_device(device.get<std::string>(), result);
  const auto add_error_of = [&](const Json& object) {
    if (!object.contains("error")) return;
    add_error(dump_json(object["error"]), result);
    result.finding.add(Verdict::kInconclusive, dump_json(object["error"]));
  };
  add_error_of(root);
  for (const Json& test : root.value("testcases", Json::array())) {
    add_error_of(test);
    const std::string status = test.value("status", "");
    if (status != "Passed" && status != "Waived")
      result.finding.add(Verdict::kInconclusive, fmt::format("{}: {}", test.value("name", ""), status));
    Matrix matrix;
    for (const Json& row : test.value("bandwidth_matrix", Json::array())) {
      std::vector<double>& values = matrix.emplace_back();
      for (const Json& cell : row)
        values.push_back(cell_value(cell.is_string() ? cell.get<std::string>() : dump_json(cell)));
    }
    add_matrix(test.value("name", ""), matrix, result);
  }
}

std::vector<double> row_in(std::string_view line) {
  std::vector<double> row;
  for (const std::string_view cell : split(after(line, " "), " ")) {
    if (!cell.empty()) row.push_back(cell_value(cell));
  }
  return row;
}

// A matrix has a line of column numbers, and then rows that start with their own.
ToolResult read_bandwidth_text(std::string_view output) {
  ToolResult result{.tool = "nvbandwidth"};
  std::string test;
  Matrix matrix;
  for (std::string_view line : lines_of(output)) {
    line = trim(line);
    add_error(line, result);
    if (line.starts_with("ERROR") || contains(line, "not found")) result.finding.add(Verdict::kInconclusive, line);
    if (line.starts_with("Device ")) add_device(after(line, " "), result);
    if (line.starts_with("Running ")) test = before(after(line, " "), ".");
    if (line.starts_with("Waiv")) test.clear();
    if (line.starts_with("SUM ")) add_matrix(std::exchange(test, ""), std::exchange(matrix, {}), result);
    if (test.empty() || !is_digit(line[0]) || !contains(line, ".") || matrix.size() == kMaxTestedGpus) continue;
    matrix.push_back(row_in(line));
  }
  if (!test.empty()) result.finding.add(Verdict::kInconclusive, "it ended during " + test);
  return result;
}

}  // namespace

void read_nvbandwidth(std::string_view output, std::vector<ToolResult>& results) {
  const size_t first = results.size();
  read_json_runs(output, "nvbandwidth", "nvbandwidth", read_bandwidth_json, results);
  const std::vector<std::string_view> runs = split(output, "nvbandwidth Version: ");
  for (size_t i = 1; i < runs.size() && results.size() < kMaxToolRuns; ++i)
    results.push_back(read_bandwidth_text(runs[i]));
  for (ToolResult& result : std::span(results).subspan(first)) {
    if (result.gpus.empty()) result.finding.add(Verdict::kInconclusive, "it measured nothing");
  }
}

}  // namespace gpuwitness::verify
