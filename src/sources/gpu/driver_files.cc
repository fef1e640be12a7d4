#include "sources/gpu/driver_files.h"

#include <thread>

#include "base/text.h"
#include "base/time.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

constexpr Duration kMaxReadTime = 250ms;

DriverFiles::GpuInfo read_gpu_info(const std::string& path) {
  DriverFiles::GpuInfo info;
  const std::string text = os::read_value(path).value_or("");
  for (const std::string_view line : split(text, "\n")) {
    const std::string value = sanitize(trim(after(line, ":")), 100);
    if (line.starts_with("Model:") && value != "Unknown") info.model = value;
    if (line.starts_with("GPU UUID:") && !contains(value, "?")) info.uuid = value;
    if (line.starts_with("Device Minor:")) info.minor = parse_integer<uint8_t>(value);
    if (line.starts_with("GPU Excluded:") || line.starts_with("Blacklisted:")) info.excluded = value == "Yes";
  }
  return info;
}

}  // namespace

DriverFiles::DriverFiles(const std::string& host_root) : folder_(os::join_path(host_root, "proc/driver/nvidia")) {}

std::string DriverFiles::version() const {
  const std::string text = os::read_value(folder_ + "/version").value_or("");
  for (const std::string_view word : split(before(text, "\n"), " ")) {
    if (contains(word, ".") && word.find_first_not_of("0123456789.") == std::string_view::npos)
      return std::string(word);
  }
  return "";
}

bool DriverFiles::describes(const Pci& pci) const { return os::exists(fmt::format("{}/gpus/{}", folder_, pci.text())); }

DriverFiles::GpuInfo DriverFiles::gpu_info(const Pci& pci) {
  if (!reads_.contains(pci)) {
    const std::string path = fmt::format("{}/gpus/{}/information", folder_, pci.text());
    if (!os::exists(path)) return {};
    std::packaged_task<GpuInfo()> task([path] { return read_gpu_info(path); });
    reads_[pci] = task.get_future().share();
    // This cannot be an os::Worker, whose destructor would wait for a read that may never return.
    std::thread(std::move(task)).detach();
    reads_[pci].wait_for(kMaxReadTime);
  }
  return reads_[pci].wait_for(0ms) == std::future_status::ready ? reads_[pci].get() : GpuInfo{};
}

}  // namespace gpuwitness::gpu
