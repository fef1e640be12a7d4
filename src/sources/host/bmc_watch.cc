#include "sources/host/bmc_watch.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/helpers.h"
#include "sources/host/ipmi_output.h"

namespace gpuwitness::host {
namespace {

constexpr std::string_view kListSensors = "sdr elist";
constexpr std::string_view kDescribeLog = "sel info";
constexpr std::string_view kListLog = "sel elist";

constexpr int kTimeoutsPerBmcCall = 8;
constexpr int kIntervalsPerBmcReading = 4;

bool can_open_bmc(const std::string& root) {
  return std::ranges::any_of(std::array{"dev/ipmi0", "dev/ipmi/0", "dev/ipmidev/0"}, [&](const char* device) {
    return ::access(os::join_path(root, device).c_str(), R_OK | W_OK) == 0;
  });
}

// Empty if the BMC is not to be asked. A container's image has no ipmitool, so there the node's own is run.
CommandLine find_ipmitool(const gpu::Options& options) {
  if (!options.host.ipmitool.empty()) return {options.host.ipmitool};
  if (!can_open_bmc(options.host_root)) return {};
  if (const auto on_path = os::find_program("ipmitool")) return {*on_path};
  for (const char* path : {"/usr/bin/ipmitool", "/usr/sbin/ipmitool"}) {
    const bool is_installed = ::access((options.host_root + path).c_str(), X_OK) == 0;
    if (is_installed && os::can_enter(options.host_root)) return os::inside(options.host_root, {path});
  }
  return {};
}

}  // namespace

Result<std::string> BmcReader::ask(const CommandLine& program, std::string_view question) {
  os::Job job{.target = "bmc", .argv = program, .logs_arguments = true};
  for (const std::string_view word : split(question, " ")) job.argv.emplace_back(word);
  const Duration timeout = kTimeoutsPerBmcCall * options_.timeout;
  os::Output output = children_.run(job, timeout);
  if (output.hung()) return fail("ipmitool {} gave no answer within {}", question, format_duration(timeout));
  if (output.end != os::Output::End::kExited || output.status != 0)
    return fail("ipmitool {} failed: {}", question, sanitize(before(trim(output.err), "\n"), 200));
  return std::move(output.out);
}

// Listing the log takes a request for each entry, so that waits for a change.
Result<> BmcReader::read_log(const CommandLine& program, BmcSnapshot& snapshot) {
  const auto described = ask(program, kDescribeLog);
  if (!described) return propagate(described);
  const auto info = parse_event_log_info(*described);
  if (info && info->version == log_version_) return {};
  const auto listed = ask(program, kListLog);
  if (!listed) return propagate(listed);
  std::vector<BmcLogEntry> log = parse_event_log(*listed);
  // It exits with 0 even if the BMC falls silent midway.
  if (info && log.size() < info->entries)
    return fail("ipmitool listed {} of the log's {} entries", log.size(), info->entries);
  if (info) log_version_ = info->version;
  snapshot.log = std::move(log);
  return {};
}

std::optional<BmcSnapshot> BmcReader::read() {
  if (!options_.probe || !options_.host.checks(Check::kBmc)) return std::nullopt;
  const CommandLine program = find_ipmitool(options_);
  if (program.empty() && has_been_reachable_) return BmcSnapshot{.problem = "ipmitool or the BMC's device is gone"};
  if (program.empty()) return std::nullopt;
  has_been_reachable_ = true;

  const auto listed = ask(program, kListSensors);
  if (!listed) return BmcSnapshot{.problem = listed.error().message};
  BmcSnapshot snapshot{.sensors = parse_sensors(*listed)};
  const auto is_unread = [](const BmcSensor& sensor) { return sensor.state == BmcSensor::State::kUnread; };
  if (const auto read = read_log(program, snapshot); !read) {
    snapshot.problem = read.error().message;
  } else if (!snapshot.sensors.empty() && std::ranges::all_of(snapshot.sensors, is_unread)) {
    snapshot.problem = "no sensor gives a reading";
  }
  return snapshot;
}

BmcWatch::BmcWatch(const gpu::Options& options, const FactSink& sink) {
  worker_.start([this, options, sink] {
    BmcReader reader(options, worker_.stop_fd());
    do {
      auto snapshot = reader.read();
      if (snapshot && !worker_.should_stop()) sink(std::move(*snapshot));
    } while (worker_.wait(kIntervalsPerBmcReading * options.interval));
  });
}

}  // namespace gpuwitness::host
