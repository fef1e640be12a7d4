#include <sys/utsname.h>

#include "platform/os/files.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

std::string read_host_file(const std::string& root, std::string_view path) {
  return os::read_value(os::join_path(root, path)).value_or("");
}

// The rest of the line that starts with `key`, without separators.
std::string_view value_of_key(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, "\n")) {
    if (consume(line, key)) return trim(line.substr(std::min(line.find_first_not_of(" \t:="), line.size())));
  }
  return {};
}

std::optional<double> leading_number(std::string_view text) { return consume_decimal(text); }

// "0-63,128-191"
std::optional<int> count_cpus(std::string_view list) {
  int count = 0;
  for (const std::string_view range : split(list, ",")) {
    const auto first = parse_integer<uint16_t>(before(range, "-"));
    if (!first) return std::nullopt;
    count += parse_integer<uint16_t>(after(range, "-")).value_or(*first) - *first + 1;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

}  // namespace

Machine read_machine(const std::string& root) {
  const std::string cpu = os::read_start(os::join_path(root, "proc/cpuinfo"), 2048).value_or("");
  std::string release = sanitize(
      value_of_key(read_host_file(root, "etc/os-release") + read_host_file(root, "usr/lib/os-release"), "PRETTY_NAME"),
      100);
  std::erase(release, '"');
  utsname names{};
  ::uname(&names);
  Machine machine{.kernel = sanitize(read_host_file(root, "proc/sys/kernel/osrelease"), 100),
                  .os = std::move(release),
                  .architecture = names.machine,
                  .product_uuid = sanitize(read_host_file(root, "sys/class/dmi/id/product_uuid"), 100),
                  .machine_id = sanitize(read_host_file(root, "etc/machine-id"), 100),
                  .boot_id = sanitize(os::boot_id(root), 100),
                  .cpu_model = sanitize(value_of_key(cpu, "model name"), 100),
                  .cpu_vendor = sanitize(value_of_key(cpu, "vendor_id"), 100),
                  .cpus = count_cpus(read_host_file(root, "sys/devices/system/cpu/online"))};
  if (const auto total = leading_number(value_of_key(read_host_file(root, "proc/meminfo"), "MemTotal")))
    machine.memory_bytes = *total * 1024;
  const std::string totals = os::read_start(os::join_path(root, "proc/stat"), 1 << 20).value_or("");
  if (const auto booted = parse_integer<uint32_t>(value_of_key(totals, "btime")))
    machine.booted = Time(std::chrono::seconds(*booted));
  return machine;
}

void read_pressure(const std::string& root, HostSnapshot& host) {
  const auto share = [](std::optional<double> part, std::optional<double> whole) {
    return part && whole.value_or(0) > 0 ? std::optional(Share{*part, *whole}) : std::nullopt;
  };
  // The third number is the average over 15 minutes.
  const std::string loads = read_host_file(root, "proc/loadavg");
  host.load = share(leading_number(after(after(loads, " "), " ")), host.machine.cpus);

  // Huge pages are set aside, and never count as available.
  const std::string memory = read_host_file(root, "proc/meminfo");
  const double usable = leading_number(value_of_key(memory, "MemTotal")).value_or(0) -
                        leading_number(value_of_key(memory, "Hugetlb")).value_or(0);
  if (const auto available = leading_number(value_of_key(memory, "MemAvailable")))
    host.available = share(*available * 1024, usable * 1024);

  // The first number is the open files, and the last their limit.
  const std::string files = read_host_file(root, "proc/sys/fs/file-nr");
  host.open_files =
      share(leading_number(files), leading_number(std::string_view(files).substr(files.find_last_of("\t ") + 1)));
}

}  // namespace gpuwitness::host
