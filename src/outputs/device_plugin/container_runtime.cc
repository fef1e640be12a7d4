#include "outputs/device_plugin/container_runtime.h"

#include <algorithm>

#include "base/text.h"
#include "outputs/device_plugin/toolkit.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr Duration kCtkTimeout = 1min;
constexpr int kIntervalsBetweenTries = 4;

// Empty unless the driver answers now. Like nvidia-smi, nvidia-ctk would load a module that was removed, and would
// hold the driver open during a pause.
std::string answering_driver(const Report& report) {
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.readings[Field::kDriverVersion].is_observed() && !report.paused_until)
      return gpu.readings.text(Field::kDriverVersion).value_or("");
  }
  return "";
}

// nvidia-ctk logs each file that it finds, and its error last.
std::string last_line(std::string_view text) { return sanitize(split(trim(text), "\n").back(), 300); }

// A GPU's name can repeat, once for each of its devices.
std::string first_and_others(const std::vector<std::string>& gpus) {
  const size_t others = std::set(gpus.begin(), gpus.end()).size() - 1;
  return others == 0 ? gpus[0] : fmt::format("{} and {}", gpus[0], counted(others, "other GPU"));
}

}  // namespace

void ContainerRuntime::refresh(Duration uptime) {
  if (running_.valid() && running_.wait_for(0ms) == std::future_status::ready) {
    last_run_ = running_.get();
    retry_at_ = uptime + kIntervalsBetweenTries * options_.interval;
  }
  // The Operator removes its file whenever its validator restarts, which does not stop pods from working. The removal
  // of the toolkit does.
  const bool is_installed = is_toolkit_installed(options_);
  if (toolkit_was_installed_ && !is_installed) toolkit_was_validated_ = false;
  toolkit_was_installed_ = toolkit_was_installed_ || is_installed;
  const std::string validation = toolkit_validation(options_);
  if (!validation.empty()) {
    toolkit_was_validated_ = true;
    // A new validation without it means that the node has a toolkit of its own now.
    if (validation != last_validation_) toolkit_was_installed_ = is_installed;
    last_validation_ = validation;
  }
  toolkit_problem_ = toolkit_was_validated_ ? "" : why_toolkit_is_not_ready(options_, uptime);
  strategies_ = options_.strategies.empty() ? honoured_strategies(options_) : options_.strategies;
  if (toolkit_problem_.empty() && !options_.strategies.empty() && !uses_cdi(strategies_) && ignores_variable(options_))
    toolkit_problem_ = "the GPU Operator's runtime gives GPUs only through CDI. Set device-list-strategy to auto";
  cdi_devices_.clear();
  if (uses_cdi(strategies_)) cdi_devices_ = specs_.usable_devices({options_.cdi_kind, std::string(kOwnCdiKind)});
}

std::string ContainerRuntime::cdi_name_of(const Resource& resource, const Device& device) const {
  std::array names = {fmt::format("{}={}", kOwnCdiKind, device.uuid),
                      fmt::format("{}={}", options_.cdi_kind, resource.name_for_runtime(device, options_))};
  // The node's own may be from before a GPU was replaced. It comes first only for those who have asked for CDI.
  if (!options_.strategies.empty()) std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (cdi_devices_.contains(name)) return name;
  }
  return "";
}

// Empty during the first run of nvidia-ctk, which is no problem yet.
std::string ContainerRuntime::why_without_spec() const {
  if (last_run_ && !*last_run_) return last_run_->error().message;
  if (running_.valid()) return "";
  if (last_run_) return "nvidia-ctk has left it out, or a file that it names is gone";
  return "nvidia-ctk is run only while the driver answers";
}

void ContainerRuntime::apply(DeviceList& list) const {
  std::vector<std::string> without_spec;
  for (auto& [name, resource] : list.resources) {
    resource.strategies = strategies_;
    for (Device& device : resource.devices) {
      if (uses_cdi(strategies_)) device.cdi_name = cdi_name_of(resource, device);
      const bool lacks_spec = uses_cdi(strategies_) && device.cdi_name.empty();
      if (device.healthy && lacks_spec) without_spec.push_back(resource.gpus[device.gpu].name);
      if (lacks_spec || !toolkit_problem_.empty()) device.healthy = false;
    }
  }
  if (!toolkit_problem_.empty() && !list.resources.empty()) {
    list.problem = fmt::format("no GPU is offered, as {}.", toolkit_problem_);
  } else if (!without_spec.empty() && !why_without_spec().empty()) {
    list.problem = fmt::format("a pod could not use {}, for want of a CDI specification: {}.",
                               first_and_others(without_spec), why_without_spec());
  }
}

ContainerRuntime::Needs ContainerRuntime::needs_of(const DeviceList& list) const {
  Needs needs;
  for (const auto& [name, resource] : list.resources) {
    for (const Device& device : resource.devices) {
      if (!device.healthy) continue;
      const std::string cdi_name = cdi_name_of(resource, device);
      const bool is_own = cdi_name.starts_with(kOwnCdiKind);
      needs.uses_own_spec = needs.uses_own_spec || is_own;
      if (cdi_name.empty() || (options_.strategies.empty() && !is_own)) needs.uuids.insert(device.uuid);
      if (const auto index = resource.index_of(device)) needs.indexes.insert(*index);
    }
  }
  return needs;
}

void ContainerRuntime::generate_if_needed(const DeviceList& list, const Report& report, Duration uptime) {
  const std::string driver = answering_driver(report);
  if (!uses_cdi(strategies_) || !toolkit_problem_.empty() || driver.empty() || running_.valid()) return;
  auto [indexes, uuids, uses_own_spec] = needs_of(list);
  const std::string driver_state = driver + "/" + toolkit_validation(options_);
  const bool is_outdated = uses_own_spec && driver_state != generated_for_;
  const bool is_untried = driver_state != generated_for_ || !std::ranges::includes(tried_for_, uuids);
  const bool is_due = !uuids.empty() && (is_untried || uptime >= retry_at_);
  if (!is_outdated && !is_due) return;
  generated_for_ = driver_state;
  tried_for_ = std::move(uuids);

  std::vector<os::Job> jobs = ctk_jobs(report, indexes);
  if (jobs.empty()) {
    last_run_ =
        fail("there is no nvidia-ctk in {} or /usr/bin. Install NVIDIA's container toolkit, or give --toolkit-dir",
             sanitize(options_.toolkit_dir));
    retry_at_ = uptime + options_.interval;
    return;
  }
  running_ = std::async(std::launch::async, [this, jobs = std::move(jobs)] { return run_ctk(jobs); });
}

// One broken GPU can make a run for all of them fail or hang, and only toolkits from 1.19 on can leave it out. But a
// GPU that still answers should stay in, or a container that has it could not restart.
std::vector<os::Job> ContainerRuntime::ctk_jobs(const Report& report, const std::set<std::string>& indexes) const {
  const auto for_all = generate_command(options_, {});
  const auto for_some = generate_command(options_, {indexes.begin(), indexes.end()});
  if (!for_all || !for_some) return {};
  std::vector<os::Job> jobs = {{.target = "all GPUs", .argv = *for_all, .logs_arguments = true}};
  const auto has_failed = [](const GpuReport& gpu) { return !gpu.kept_out_by.empty(); };
  const auto is_silent = [](const GpuReport& gpu) { return !gpu.readings[Field::kDriverVersion].fresh; };
  if (std::ranges::none_of(report.gpus, has_failed)) return jobs;
  jobs.push_back({.target = "some GPUs", .argv = *for_some, .logs_arguments = true});
  if (std::ranges::any_of(report.gpus, is_silent)) std::ranges::reverse(jobs);
  return jobs;
}

Result<> ContainerRuntime::run_ctk(const std::vector<os::Job>& jobs) {
  Result<> result;
  for (const os::Job& job : jobs) {
    const os::Output output = subprocess_.run(job, kCtkTimeout);
    if (output.end == os::Output::End::kExited && output.status == 0) return {};
    // An older toolkit's complaint about --device-id would hide the cause.
    if (!result && contains(output.err, "device-id")) continue;
    result = output.hung() ? fail("nvidia-ctk does not end, as when a GPU hangs")
                           : fail("nvidia-ctk failed: {}", last_line(output.err));
    if (stop_.is_set()) break;
  }
  return result;
}

}  // namespace gpuwitness::device_plugin
