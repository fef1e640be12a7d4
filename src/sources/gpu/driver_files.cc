#include "sources/gpu/driver_files.h"

#include <thread>

#include "base/text.h"
#include "base/time.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

constexpr Duration kPatience = 250ms;

DriverFiles::Card read_card(const std::string& path) {
  DriverFiles::Card card;
  const std::string text = os::read_value(path).value_or("");
  for (const std::string_view line : split(text, "\n")) {
    const std::string value = sanitize(trim(after(line, ":")), 100);
    if (line.starts_with("Model:") && value != "Unknown") card.model = value;
    if (line.starts_with("GPU UUID:") && !contains(value, "?")) card.uuid = value;
    if (line.starts_with("Device Minor:")) card.minor = parse_integer<uint8_t>(value);
    if (line.starts_with("GPU Excluded:") || line.starts_with("Blacklisted:")) card.excluded = value == "Yes";
  }
  return card;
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

DriverFiles::Card DriverFiles::card(const Pci& pci) {
  if (!cards_.contains(pci)) {
    const std::string path = fmt::format("{}/gpus/{}/information", folder_, pci.text());
    if (!os::exists(path)) return {};
    std::packaged_task<Card()> task([path] { return read_card(path); });
    cards_[pci] = task.get_future().share();
    std::thread(std::move(task)).detach();
    cards_[pci].wait_for(kPatience);
  }
  return cards_[pci].wait_for(0ms) == std::future_status::ready ? cards_[pci].get() : Card{};
}

}  // namespace gpuwitness::gpu
