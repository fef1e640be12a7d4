#include "fuzz/targets.h"

#include <sys/mman.h>

#include <filesystem>

#include "alerting/alert_tracker.h"
#include "alerting/channel.h"
#include "apps/agent/control.h"
#include "apps/gateway/alerts/alert_tracker.h"
#include "apps/gateway/fleet/filter.h"
#include "apps/gateway/retire.h"
#include "apps/gateway/rules.h"
#include "apps/remediate/kube_cluster.h"
#include "apps/scan/scan.h"
#include "apps/tools/profile.h"
#include "apps/verify/verdict.h"
#include "base/json.h"
#include "cli/arguments.h"
#include "cli/describe.h"
#include "cli/options.h"
#include "cli/scan_text.h"
#include "health/engine.h"
#include "model/changes.h"
#include "outputs/compat/gpud/flags.h"
#include "outputs/device_plugin/cdi_specs.h"
#include "outputs/device_plugin/device_list.h"
#include "outputs/http/routes.h"
#include "outputs/node_conditions/announcements.h"
#include "outputs/slurm/drain.h"
#include "platform/archive/unpack.h"
#include "platform/net/crypto.h"
#include "platform/os/files.h"
#include "sources/cloud/poller.h"
#include "sources/gpu/driver_files.h"
#include "sources/gpu/jetson.h"
#include "sources/gpu/nvidia_smi/columns.h"
#include "sources/gpu/nvidia_smi/smi_output.h"
#include "sources/gpu/recording.h"
#include "sources/host/host_watch.h"
#include "sources/host/ipmi_output.h"
#include "sources/host/mount_helper.h"
#include "sources/host/peer_traffic.h"
#include "sources/host/readers.h"
#include "sources/kernel_log/parser/dates.h"
#include "sources/kernel_log/parser/parser.h"
#include "sources/kernel_log/saved/boots.h"
#include "sources/kernel_log/saved/excerpt.h"
#include "sources/workloads/objects.h"
#include "sources/workloads/slurm_jobs.h"

namespace gpuwitness::fuzz {
namespace {

constexpr Moment kNow{Time(1780000000s), 1h};

void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// A file that holds the latest input.
std::string as_file(std::string_view input) {
  static const os::Fd kFile(::memfd_create("input", MFD_CLOEXEC));
  expect(::ftruncate(kFile.get(), 0) == 0 && ::pwrite(kFile.get(), input.data(), input.size(), 0) == std::ssize(input),
         "cannot write the input");
  return fmt::format("/proc/self/fd/{}", kFile.get());
}

void send(const std::vector<alerting::Notification>& notifications) {
  for (size_t i = 0; i < names_of(alerting::Service{}).size() && !notifications.empty(); ++i) {
    const alerting::Channel channel{.service = static_cast<alerting::Service>(i)};
    const auto language = alerting::Language::all()[i % 2];
    expect(from_json_text<ErrorReply>(make_request(channel, notifications, language, kNow.wall).body).has_value(),
           "a message is no JSON");
  }
}

// Whatever was read must be safe to judge, to store and to show.
struct Node {
  void apply(const Fact& fact) { std::ignore = health::apply(state, settings, fact, kNow, changes); }

  outputs::View view() const {
    return {.report = std::make_shared<const Report>(health::make_report(state, settings, kNow)),
            .closed = std::make_shared<const std::vector<Incident>>(changes.closed),
            .events = std::make_shared<const std::vector<EventRecord>>(changes.events),
            .changes = std::make_shared<const std::vector<Change>>(changes.readings),
            .samples = std::make_shared<const outputs::Samples>(),
            .compat = {true, true}};
  }

  void show() const {
    expect(from_json_text<health::State>(to_json_text(state)).has_value(), "the state cannot be read back");
    const outputs::View all = view();
    http::serve({"GET", "/metrics"}, all, false);
    device_plugin::make_device_list(*all.report, {.mig = device_plugin::MigStrategy::kMixed});
    expect(from_json_text<Report>(to_json_text(*all.report)).has_value(), "the report cannot be read back");
    expect(!contains(cli::describe(*all.report), "\a"), "a control character reaches the terminal");
    if (state.open.empty()) return;
    alerting::AlertTracker tracker({}, 30min);
    tracker.evaluate(*all.report, {}, kNow.wall);
    send(tracker.evaluate(*all.report, {}, kNow.wall + 1s).notifications);
  }

  health::Settings settings{.node = "node"};
  health::State state;
  health::Changes changes;
};

// Archives, exports, bug reports, nvidia-smi's output and jobs' logs. The first line is also tried as --since.
void saved_logs(std::string_view input) {
  const auto window = scan::parse_window(before(input, "\n").substr(0, 200), "", kNow.wall);
  const scan::Rules rules{.window = window.value_or(scan::Window()), .now = kNow.wall};
  const scan::ScanResult result = scan::scan_saved_logs({as_file(input)}, rules, {});
  cli::describe(result);
  to_json_text(result);
}

void kernel_log(std::string_view input) {
  Node node;
  kernel_log::BootMarkers markers;
  for (const std::string_view line : split(input, "\n")) markers.starts_boot(line);
  kernel_log::Parser(kernel_log::Parser::Mode::kSaved)
      .parse(input, [&](KernelEvent& event, const kernel_log::Place& place) {
        event.at.wall = kernel_log::likely_time(place.prefix.date, kNow.wall).value_or(kNow.wall);
        node.apply(event);
      });
  std::ignore = kernel_log::excerpt(as_file(input));
  if (!node.state.open.empty()) node.show();
}

void archive(std::string_view input) {
  const auto text = archive::read_text_file(as_file(input), 1 << 20);
  expect(!text || !contains(*text, {"\0", 1}), "decoded text has a zero byte");
}

void nvidia_smi(std::string_view input) {
  using namespace gpu;
  std::vector<std::string> fields = {"index", "pci.bus_id", "uuid", "count"};
  for (const Column& column : columns()) fields.emplace_back(column.name);
  Snapshot snapshot{.gpus = parse_query(input, fields, kNow.wall).gpus};
  if (snapshot.gpus.empty())
    snapshot.gpus = parse_query(input, {"gpu_bus_id", "pid", "used_gpu_memory", "process_name"}, kNow.wall).gpus;
  parse_nvlink_status(input);
  parse_nvlink_peers(input);
  parse_nvlink_errors(input);
  parse_dmon(input);
  parse_mig_devices(input);
  parse_topology(input);
  parse_field_list(input);
  Readings readings;
  read_tegrastats(std::string(input), kNow.wall, readings);
  if (snapshot.gpus.empty()) return;
  tools::ProfileFile profile;
  tools::fill_profile(profile, snapshot.gpus[0], snapshot.gpus);
  Node node;
  for (int i = 0; i < 3; ++i) node.apply(snapshot);
  node.show();
}

void ipmitool(std::string_view input) {
  host::parse_event_log_info(input);
  Node node;
  node.apply(BmcSnapshot{.log = std::vector<BmcLogEntry>()});
  const BmcSnapshot snapshot{host::parse_sensors(input), host::parse_event_log(input)};
  for (int i = 0; i < 3; ++i) node.apply(snapshot);
  node.show();
}

void load_test(std::string_view input) {
  verify::Run run{.tools = verify::read_tool_results(input, "n")};
  for (uint8_t gpu = 0; gpu < 3; ++gpu)
    run.gpus.push_back(
        {.pci = {.bus = gpu}, .nvidia_smi_index = gpu, .is_chosen = gpu > 0, .observations_under_load = 2 * gpu});
  const std::string without_backslashes = replace_all(to_json_text(verify::conclude(run, {})), R"(\\)", "");
  expect(!contains(without_backslashes, "\\u0007"), "a control character reaches the verdict");
}

void document(std::string_view input) {
  std::ignore = cli::Arguments::gather({{&cli::opt::kConfig, as_file(input)}}, {}, {});
  const auto read = parse_document(input);
  if (!read) return;
  std::ignore = catalog::read_policy(*read);
  std::ignore = tools::read_profile(*read);
}

void recording(std::string_view input) {
  Node node;
  std::optional<Frame> last;
  std::ignore = gpu::read_recording(as_file(input), [&](Frame frame) {
    if (last) cli::change_table(compare(*last, frame));
    last = frame;
    frame.boot.clear();
    node.apply(static_cast<const Snapshot&>(frame));
    return true;
  });
  if (last) node.show();
}

// Every lookup gets `answer`.
void track(const gateway::Delivery& delivery, const gateway::Answer& answer) {
  gateway::AlertTracker tracker({}, {}, {});
  tracker.receive(delivery, kNow.wall);
  for (const Duration later : {0min, 2min, 4min}) {
    for (const auto& job : tracker.due_jobs(kNow.wall + later))
      send(tracker.evaluate(job, {answer, answer, answer, answer.samples, answer.samples}, kNow.wall + later));
  }
  tracker.take_edits(kNow.wall);
}

void webhook(std::string_view input) {
  for (const auto parse : {gateway::parse_alertmanager, gateway::parse_nightingale}) {
    const auto delivery = parse(input, {}, kNow.wall);
    if (!delivery) continue;
    expect(from_json_text<gateway::Delivery>(to_json_text(*delivery)).has_value(), "a webhook cannot be read back");
    track(*delivery, gateway::Answer::failure(""));
  }
}

void notice(std::string_view input) {
  for (size_t i = 0; i < names_of(cloud::Vendor{}).size(); ++i) {
    const auto notices = read_notices(static_cast<cloud::Vendor>(i), input, "i-1");
    if (!notices) continue;
    Node node;
    node.apply(*notices);
    node.show();
  }
}

// "METHOD PATH?QUERY", one header's value, and the body, on a line each.
void request(std::string_view input) {
  const std::string_view target = after(before(input, "\n"), " ");
  const std::string value(before(after(input, "\n"), "\n"));
  const net::HttpRequest sent{
      .method = std::string(before(input, " ")),
      .path = std::string(before(target, "?")),
      .body = std::string(after(after(input, "\n"), "\n")),
      .query = std::string(after(target, "?")),
      .headers = {{"authorization", value}, {"content-type", value}, {"accept-encoding", value}}};
  Node node;
  node.apply(KernelEvent{.code = 119, .pci = Pci{.bus = 1}, .line = "a line", .at = kNow});
  const outputs::View view = node.view();
  const auto without_token = agent::read_command(sent, "", *view.report);
  expect(!without_token || !*without_token, "a command passed without a token");
  const auto command = agent::read_command(sent, "token", *view.report);
  if (!command) http::serve(sent, view, false);
  if (!command || !*command) return;
  node.apply((*command)->fact);
  node.apply(Snapshot{.paused = true});
  node.show();
}

// What other servers and programs answer.
void reply(std::string_view input) {
  const net::HttpResponse response{.body = std::string(input), .retry_after = std::string(input.substr(0, 12))};
  for (size_t i = 0; i < names_of(alerting::Service{}).size(); ++i)
    alerting::read_reply({.service = static_cast<alerting::Service>(i), .secret = "secret"}, response);
  track({{{.name = "GpuUnhealthy", .node = "a"}}}, gateway::read_answer(response));
  gateway::read_answer({.status = 400, .body = response.body});
  kube_api::refusal_in(response);
  std::ignore = kube_api::ApiClient({}).read(response, [](const auto& json) { remediate::read_node(json); });
  std::ignore = kube_api::ApiClient({}).read(response, [](const auto& json) { kube_api::read_slice(json); });
  std::ignore = kube_api::ApiClient({}).read(response, [](const auto& json) { remediate::read_taint_rule(json); });
  std::ignore = device_plugin::parse_cdi_spec(input);
  std::ignore = workloads::read_metadata(input);
  node_conditions::inherited_fault({.type = "GpuRebootRequired", .status = "True", .message = std::string(input)}, true,
                                   {});
  slurm::read_shown_node(input);
  host::read_mount_answers(input);
}

// What people type.
void words(std::string_view input) {
  const std::string text(input);
  const gateway::Filter filter(input);
  filter.matches({.node = text, .gpus = {{.model = text}}, .cluster = "a/b"});
  filter.descriptions().matches({.node = "gpu-17", .gpus = {{.pci = "0000:01:00.0", .model = "NVIDIA H100"}}});
  if (const auto pci = parse_pci(input)) expect(parse_pci(pci->text()) == pci, "an address has two spellings");
  if (std::string_view rest = input; const auto time = consume_time(rest)) {
    const std::string written = format_time(*time);
    rest = written;
    expect(consume_time(rest).has_value(), "a time cannot be read back");
  }
  if (const auto duration = parse_duration(input)) format_duration(*duration);
  const std::string safe = sanitize(input, SIZE_MAX);
  expect(sanitize(safe, SIZE_MAX) == safe, "printable text is not");
  expect(net::percent_decoded(net::percent_encoded(input)) == input, "percent-encoding loses text");
  expect(net::from_base64(net::base64(input)) == input, "base64 loses text");
  net::from_base64(input);
  std::ignore = cloud::parse_poll(input, "i-1");
  std::ignore = alerting::Pages::make(text, text);
  std::ignore = gateway::parse_headers(input);
  std::ignore = gateway::write_rules(gateway::RuleSet::kAgents, {.kept_labels = {text}, .runbook_url = text});
  if (input.starts_with('+') || input.starts_with('-'))
    std::ignore = alerting::TimeZone::find(text);                                          // or it is a file
  if (!contains(input, "=@") && !contains(input, "secret-file") && !contains(input, " "))  // those name files
    std::ignore = alerting::parse_channels({text});
  for (const cli::Option* option : cli::all_options()) std::ignore = check_value(*option, input);
  const auto flags = split(input, " ");
  std::ignore = compat::from_gpud_flags("run", {flags.begin(), flags.end()});
}

void stored(std::string_view input) {
  if (const auto notification = from_json_text<alerting::Notification>(input)) send({*notification});
  std::ignore = from_json_text<gateway::TrackedAlert>(input);
  std::ignore = from_json_text<gateway::RetireRequest>(input);
  const auto state = from_json_text<health::State>(input);
  if (!state) return;
  Node node{.state = *state};
  for (const Fact& fact : {Fact(Tick{}), Fact(Snapshot{}), Fact(HostSnapshot{}), Fact(Boot{"another"})})
    node.apply(fact);
  health::make_report(node.state, node.settings, kNow);
}

// A node on which every file of sysfs and procfs holds the input.
class HostRoot {
 public:
  HostRoot() {
    const std::string device = "sys/bus/pci/devices/0000:01:00.0/";
    const std::string port = "sys/class/infiniband/mlx5_0/ports/1/";
    for (const std::string& name : std::vector<std::string>{"etc/os-release",
                                                            "etc/modules",
                                                            "etc/nvpmodel.conf",
                                                            "var/lib/nvpmodel/status",
                                                            "usr/share/nvidia/nvswitch/fabricmanager.cfg",
                                                            "proc/cpuinfo",
                                                            "proc/meminfo",
                                                            "proc/stat",
                                                            "proc/loadavg",
                                                            "proc/sys/fs/file-nr",
                                                            "proc/1/mountinfo",
                                                            "proc/2/stat",
                                                            "proc/2/cgroup",
                                                            "proc/2/status",
                                                            "proc/2/cmdline",
                                                            "proc/2/task/2/stat",
                                                            "proc/2/task/2/stack",
                                                            "proc/driver/nvidia/version",
                                                            "proc/driver/nvidia/gpus/0000:01:00.0/information",
                                                            "sys/devices/system/cpu/online",
                                                            "sys/module/other",
                                                            device + "aer_dev_correctable",
                                                            device + "aer_dev_nonfatal",
                                                            device + "aer_dev_fatal",
                                                            port + "state",
                                                            port + "rate",
                                                            port + "gids/0",
                                                            device + "config",
                                                            device + "iommu_group/type",
                                                            port + "counters/link_downed"}) {
      std::filesystem::create_directories((path / name).parent_path());
      std::filesystem::create_symlink(as_file(""), path / name);
    }
  }
  HostRoot(const HostRoot&) = delete;
  HostRoot& operator=(const HostRoot&) = delete;
  ~HostRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("gpuwitness-fuzz-{}", ::getpid());
};

void host_files(std::string_view input) {
  static const HostRoot kRoot;
  as_file(input);
  const gpu::Options options{.host_root = kRoot.path, .probe = false, .host = {.skipped = {Check::kSockets}}};
  const Pci pci{.bus = 1};
  HostSnapshot host = host::HostObserver(options).observe(true);
  host.pcie = host::read_pcie_errors(kRoot.path, {{pci}});
  host::read_peer_traffic_settings(kRoot.path, {{.pci = pci, .bridges = {pci, pci}}, {.pci = Pci{.bus = 2}}});
  gpu::DriverFiles files(kRoot.path);
  files.version();
  files.gpu_info(pci);
  Snapshot snapshot{.gpus = {{.pci = pci, .processes = {{2}}}}};
  workloads::name_jobs(snapshot, kRoot.path);
  gpu::JetsonProbe("Jetson", options, -1).observe(false, snapshot);
  Node node;
  for (int i = 0; i < 3; ++i) node.apply(host);
  node.show();
}

constexpr Target kTargets[] = {
    {"kernel_log", kernel_log}, {"saved_logs", saved_logs}, {"archive", archive},     {"nvidia_smi", nvidia_smi},
    {"document", document},     {"recording", recording},   {"webhook", webhook},     {"notice", notice},
    {"request", request},       {"reply", reply},           {"words", words},         {"stored", stored},
    {"host_files", host_files}, {"ipmitool", ipmitool},     {"load_test", load_test},
};

}  // namespace

std::span<const Target> targets() { return kTargets; }

}  // namespace gpuwitness::fuzz
