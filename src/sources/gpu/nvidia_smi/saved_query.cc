#include "sources/gpu/nvidia_smi/saved_query.h"

#include <expat.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::gpu {
namespace {

constexpr size_t kMaxSavedGpus = 256;
constexpr size_t kMaxPathBytes = 300;
constexpr size_t kMaxValueBytes = 200;
constexpr size_t kMaxXmlBytes = 32 << 20;

// Where a field of --query-gpu stands below a GPU. A path is in lower case, and has '_' for each space.
struct SavedField {
  std::string_view field;
  std::string_view paths;  // separated by spaces: those of the text, then those of the XML
};
// clang-format off
constexpr SavedField kSavedFields[] = {
    {"name", "product_name"},
    {"uuid", "gpu_uuid uuid"},
    {"serial", "serial_number serial"},
    {"gpu_recovery_action", "gpu_recovery_action"},
    {"reset_status.reset_required", "gpu_reset_status/reset_required"},
    {"reset_status.drain_and_reset_recommended", "gpu_reset_status/drain_and_reset_recommended"},
    {"mig.mode.current", "mig_mode/current mig_mode/current_mig"},
    {"ecc.mode.current", "ecc_mode/current ecc_mode/current_ecc"},
    {"ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", "ecc_errors/aggregate/sram_threshold_exceeded"},
    {"remapped_rows.correctable", "remapped_rows/correctable_error remapped_rows/remapped_row_corr"},
    {"remapped_rows.uncorrectable", "remapped_rows/uncorrectable_error remapped_rows/remapped_row_unc"},
    {"remapped_rows.pending", "remapped_rows/pending remapped_rows/remapped_row_pending"},
    {"remapped_rows.failure", "remapped_rows/remapping_failure_occurred remapped_rows/remapped_row_failure"},
    {"remapped_rows.histogram.none", "remapped_rows/bank_remap_availability_histogram/none "
                                     "remapped_rows/row_remapper_histogram/row_remapper_histogram_none"},
    {"pstate", "performance_state"},
    {"retired_pages.pending", "retired_pages/pending retired_pages/pending_page_blacklist "
                              "retired_pages/pending_retirement retired_pages/pending_blacklist"},
    {"pcie.link.gen.current", "pci/gpu_link_info/pcie_generation/current pci/pci_gpu_link_info/pcie_gen/current_link_gen"},
    {"pcie.link.gen.max", "pci/gpu_link_info/pcie_generation/max pci/pci_gpu_link_info/pcie_gen/max_link_gen"},
    {"pcie.link.width.current", "pci/gpu_link_info/link_width/current pci/pci_gpu_link_info/link_widths/current_link_width"},
    {"pcie.link.width.max", "pci/gpu_link_info/link_width/max pci/pci_gpu_link_info/link_widths/max_link_width"},
    {"utilization.gpu", "utilization/gpu utilization/gpu_util"},
    {"utilization.memory", "utilization/memory utilization/memory_util"},
    {"memory.used", "fb_memory_usage/used"},
    {"temperature.gpu", "temperature/gpu_current_temp temperature/gpu_temp"},
    {"temperature.memory", "temperature/memory_current_temp temperature/memory_temp"},
    {"power.draw", "power_readings/power_draw gpu_power_readings/power_draw gpu_power_readings/average_power_draw"},
    {"enforced.power.limit", "power_readings/enforced_power_limit gpu_power_readings/current_power_limit"},
    {"clocks.sm", "clocks/sm clocks/sm_clock"},
    {"clocks.max.sm", "max_clocks/sm max_clocks/sm_clock"},
    {"fabric.state", "fabric/state"},
    {"fabric.status", "fabric/status"},
    {"fabric.health.summary", "fabric/health/summary"},
    {"fabric.health.bandwidth", "fabric/health/bandwidth"},
    {"fabric.health.route_unhealthy", "fabric/health/route_unhealthy"},
    {"fabric.health.incorrect_configuration", "fabric/health/incorrect_configuration"},
};
// clang-format on

std::string_view field_at(const std::string& path) {
  static const auto kByPath = [] {
    std::map<std::string_view, std::string_view> by_path;
    for (const SavedField& row : kSavedFields) {
      for (const std::string_view one : split(row.paths, " ")) by_path[one] = row.field;
    }
    return by_path;
  }();
  const auto found = kByPath.find(path);
  return found == kByPath.end() ? "" : found->second;
}

// A value as --query-gpu would print it: an error in brackets, and a link's width without its "x".
std::string as_cell(std::string_view value) {
  constexpr std::string_view kErrors[] = {"Unknown Error",
                                          "GPU is lost",
                                          "GPU requires reset",
                                          "Insufficient Permissions",
                                          "Not Supported",
                                          "Function Not Found",
                                          "Requested functionality has been deprecated"};
  if (std::ranges::count(kErrors, value) > 0) return fmt::format("[{}]", value);
  if (value.ends_with('x') && is_digit(value[0])) value.remove_suffix(1);
  return std::string(value);
}

// Turns the values of either form into a SavedQuery.
class SavedQueryBuilder {
 public:
  void begin_gpu(std::string_view address) {
    end_gpu();
    cells_["pci.bus_id"] = address;
  }

  void end_gpu() {
    if (cells_.empty()) return;
    if (throttle_mask_) cells_["clocks_throttle_reasons.active"] = fmt::format("0x{:x}", *throttle_mask_);
    if (uncorrected_) cells_["ecc.errors.uncorrected.volatile.total"] = std::to_string(*uncorrected_);
    std::vector<std::string> fields;
    std::vector<std::string_view> cells;
    for (const auto& [field, cell] : cells_) {
      fields.emplace_back(field);
      cells.push_back(cell);
    }
    for (GpuSnapshot& gpu : parse_cells(cells, fields, {}).gpus) {
      if (query_.gpus.size() < kMaxSavedGpus) query_.gpus.push_back(std::move(gpu));
    }
    cells_.clear();
    throttle_mask_.reset();
    uncorrected_.reset();
  }

  void add(const std::string& path, std::string_view value) {
    value = trim(value).substr(0, kMaxValueBytes);
    if (cells_.empty()) {
      if (path == "timestamp") query_.timestamp = value;
      if (path == "attached_gpus") query_.attached_gpus = parse_integer<uint8_t>(value).value_or(0);
      return;
    }
    if (path.starts_with("processes/")) return;  // users choose their names
    // The driver can give these two in place of any value.
    if (value == "GPU requires reset" || value == "GPU is lost") cells_["state of the whole GPU"] = as_cell(value);
    if (const std::string_view field = field_at(path); !field.empty()) cells_[field] = as_cell(value);
    if (before(path, "/").ends_with("_reasons")) add_throttle_reason(path, value);
    if (path.starts_with("ecc_errors/volatile/")) add_volatile_errors(path, value);
  }

  SavedQuery finish() {
    end_gpu();
    return std::move(query_);
  }

 private:
  void add_throttle_reason(std::string_view path, std::string_view value) {
    for (const ThrottleReasonInfo& reason : known_throttle_reasons()) {
      const bool is_active =
          value == "Active" && path.ends_with(after(reason.name, "gpu_").empty() ? reason.name : "idle");
      throttle_mask_ = throttle_mask_.value_or(0) | (is_active ? reason.driver_mask : 0);
    }
  }

  // Older GPUs have a total, and newer ones a count for each kind of memory.
  void add_volatile_errors(std::string_view path, std::string_view value) {
    const auto count = parse_integer<uint32_t>(value);
    if (count && (contains(path, "_uncorrectable") || path.ends_with("double_bit/total")))
      uncorrected_ = uncorrected_.value_or(0) + *count;
  }

  SavedQuery query_;
  std::map<std::string_view, std::string> cells_;  // of the current GPU, by field; empty outside one
  std::optional<uint64_t> throttle_mask_;
  std::optional<uint64_t> uncorrected_;
};

// "Name : value" lines, under headings that are indented less.
class QueryTextParser : public SavedQueryParser {
 public:
  bool read(std::string_view line) override {
    const std::string_view text = trim(line);
    if (text.empty()) return true;
    const size_t indent = line.find_first_not_of(" \t");
    if (!margin_) margin_ = indent;  // a pasted output can be indented as a whole
    const bool has_value = contains(text, " : ") || text.ends_with(" :");
    if (std::string_view address = text; consume(address, "GPU ") && parse_pci(address)) {
      headings_.clear();
      builder_.begin_gpu(address);
      return true;
    }
    if (indent <= *margin_ && !has_value) return text.starts_with("Unable to determine the device handle");

    while (!headings_.empty() && headings_.back().indent >= indent) headings_.pop_back();
    const std::string name = replace_all(lower(trim(before(text, " :"))), " ", "_");
    const std::string path = ((headings_.empty() ? "" : headings_.back().path + "/") + name).substr(0, kMaxPathBytes);
    if (has_value) {
      builder_.add(path, after(text, " :"));
    } else {
      headings_.push_back({indent, path});
    }
    return true;
  }

  SavedQuery finish() override { return builder_.finish(); }

 private:
  struct Heading {
    size_t indent;
    std::string path;
  };

  SavedQueryBuilder builder_;
  std::optional<size_t> margin_;
  std::vector<Heading> headings_;
};

class QueryXmlParser : public SavedQueryParser {
 public:
  explicit QueryXmlParser(std::string_view first_line) {
    XML_SetUserData(xml_.get(), this);
    XML_SetElementHandler(xml_.get(), on_start, on_end);
    XML_SetCharacterDataHandler(xml_.get(), on_text);
    parse(first_line);
  }

  bool read(std::string_view line) override {
    if (state_ != State::kOpen) return false;
    parse(line);
    return true;
  }

  SavedQuery finish() override {
    SavedQuery query = builder_.finish();
    if (state_ != State::kClosed) query.problem = "the XML of nvidia-smi is cut off or damaged";
    return query;
  }

 private:
  enum class State : uint8_t { kOpen, kClosed, kDamaged };

  void parse(std::string_view line) {
    bytes_ += line.size();
    const bool is_read =
        bytes_ <= kMaxXmlBytes && XML_Parse(xml_.get(), line.data(), static_cast<int>(line.size()), 0) == XML_STATUS_OK;
    if (!is_read && state_ == State::kOpen) state_ = State::kDamaged;
  }

  static void on_start(void* data, const char* name, const char** attributes) {
    auto& self = *static_cast<QueryXmlParser*>(data);
    self.text_.clear();
    const bool is_gpu = self.paths_.size() == 1 && name == std::string_view("gpu");
    if (is_gpu) self.builder_.begin_gpu(attributes[0] != nullptr ? attributes[1] : "");
    const std::string parent = self.paths_.empty() || self.paths_.back().empty() ? "" : self.paths_.back() + "/";
    self.paths_.push_back(self.paths_.empty() || is_gpu ? "" : (parent + lower(name)).substr(0, kMaxPathBytes));
    constexpr size_t kMaxDepth = 32;
    if (self.paths_.size() > kMaxDepth) XML_StopParser(self.xml_.get(), XML_FALSE);
  }

  static void on_end(void* data, const char* /*name*/) {
    auto& self = *static_cast<QueryXmlParser*>(data);
    self.builder_.add(self.paths_.back(), std::exchange(self.text_, {}));
    self.paths_.pop_back();
    if (self.paths_.empty()) self.state_ = State::kClosed;
  }

  static void on_text(void* data, const char* text, int size) {
    auto& self = *static_cast<QueryXmlParser*>(data);
    if (self.text_.size() < kMaxValueBytes) self.text_.append(text, static_cast<size_t>(size));
  }

  // In Latin-1 every byte is valid, and a process's name can have any.
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> xml_{XML_ParserCreate("ISO-8859-1"), XML_ParserFree};
  SavedQueryBuilder builder_;
  State state_ = State::kOpen;
  std::vector<std::string> paths_;  // of the open elements; empty for the root and for a GPU
  std::string text_;
  size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<SavedQueryParser> SavedQueryParser::starting_at(std::string_view line) {
  line = trim(line);
  if (line.starts_with("====") && contains(line, "=NVSMI LOG=")) return std::make_unique<QueryTextParser>();
  if (line.starts_with("GPU ") && parse_pci(after(line, " "))) {  // an excerpt
    auto parser = std::make_unique<QueryTextParser>();
    parser->read(line);
    return parser;
  }
  const size_t root = line.starts_with('<') ? line.find("<nvidia_smi_log>") : std::string_view::npos;
  return root == std::string_view::npos ? nullptr : std::make_unique<QueryXmlParser>(line.substr(root));
}

}  // namespace gpuwitness::gpu
