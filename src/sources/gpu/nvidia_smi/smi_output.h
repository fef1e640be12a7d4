// Parses what nvidia-smi prints. Errors come on either stream, in place of rows or between them.
// Pure functions, which any thread may call.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::gpu {

// "Unable to determine the device handle for GPU3: 0000:04:00.0: Unknown Error"; drivers give either name or both.
struct Unreachable {
  std::optional<int> index;
  std::optional<Pci> pci;
  ProbeStatus probe_status = ProbeStatus::kLost;
  std::string reason;
};

struct QueryOutput {
  std::vector<GpuSnapshot> gpus;
  std::vector<Unreachable> unreachable;
  int count = 0;                               // of GPUs, by the driver
  std::string rejected_field;                  // one unknown field fails the whole query
  std::string message;                         // the first line that is not a row
  ErrorCode message_code = ErrorCode::kOther;  // what that line means
};

// For any --query-* with --format=csv. The rows of one GPU's processes are gathered into one entry.
// `fields` are those that were asked for, in order. Only the last may contain a comma.
QueryOutput parse_query(std::string_view text, const std::vector<std::string>& fields, Time at);

// The same for one GPU whose cells come from elsewhere than a line of CSV.
QueryOutput parse_cells(const std::vector<std::string_view>& cells, const std::vector<std::string>& fields, Time at);

// The output of nvlink -R: by index, the links of each device at the other end.
std::map<int, std::map<Pci, std::vector<int>>> parse_nvlink_peers(std::string_view text);

// By the GPU's index, numbers by the name that columns.cc has for them.
using Counts = std::map<int, std::map<std::string, double, std::less<>>>;
// The output of nvlink -s: how many links are "up" and "inactive". A GPU without NVLink has neither count.
Counts parse_nvlink_status(std::string_view text);
// The output of nvlink -e, summed over the links.
Counts parse_nvlink_errors(std::string_view text);
// The output of dmon: the last sample.
Counts parse_dmon(std::string_view text);

// The output of -L, by the UUID of each GPU that it lists.
std::map<std::string, std::vector<MigDevice>> parse_mig_devices(std::string_view text);
// The output of topo -m: the path from one index to another.
std::map<std::pair<int, int>, std::string> parse_topology(std::string_view text);

// Every name and alias in the output of --help-query-gpu.
std::set<std::string> parse_field_list(std::string_view text);

// The lines of `text` that are complete: a hung child stops in the middle of one.
std::vector<std::string_view> whole_lines(std::string_view text);

}  // namespace gpuwitness::gpu
