#include "outputs/device_plugin/cdi_specs.h"

#include <algorithm>

#include "base/document.h"
#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr size_t kMaxSpecBytes = 4 << 20;
// In the runtimes' order, in which the later folder wins. /var/run is a link to /run.
constexpr std::string_view kSpecFolders[] = {"etc/cdi", "run/cdi"};

// An empty document if there is no such key.
const Document& member(const Document& map, std::string_view key) {
  static const Document kAbsent;
  const auto found = std::ranges::find(map.items, key, &Document::key);
  return found == map.items.end() ? kAbsent : *found;
}

CdiSpec read_spec(const std::string& path, const std::vector<std::string>& kinds) {
  const std::string text = os::read_file(path, kMaxSpecBytes).value_or("");
  if (std::ranges::none_of(kinds, [&](const std::string& kind) { return contains(text, kind); })) return {};
  const auto spec = parse_cdi_spec(text);
  if (!spec) os::log("{} is no CDI specification, and is left out: {}", sanitize(path), spec.error().message);
  return spec.value_or(CdiSpec());
}

std::vector<std::string> spec_files_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& file : os::list_folder(folder).value_or(std::vector<std::string>())) {
    if (file.ends_with(".json") || file.ends_with(".yaml")) paths.push_back(os::join_path(folder, file));
  }
  return paths;
}

}  // namespace

Result<CdiSpec> parse_cdi_spec(std::string_view text) {
  const auto document = parse_document(text);
  if (!document) return propagate(document);
  if (member(*document, "cdiVersion").text.empty()) return fail("it has no cdiVersion");
  CdiSpec spec;
  for (const Document& device : member(*document, "devices").items)
    spec.devices.push_back(member(*document, "kind").text + "=" + member(device, "name").text);
  const Document& edits = member(*document, "containerEdits");
  for (const Document& mount : member(edits, "mounts").items) spec.files.push_back(member(mount, "hostPath").text);
  for (const Document& hook : member(edits, "hooks").items) spec.files.push_back(member(hook, "path").text);
  return spec;
}

std::set<std::string> CdiSpecs::usable_devices(const std::vector<std::string>& kinds) {
  const auto is_on_node = [&](const std::string& path) { return os::exists_under(host_root_, path); };
  std::map<std::string, File> known = std::exchange(files_, {});
  std::set<std::string> usable;
  for (const std::string_view folder : kSpecFolders) {
    std::set<std::string> defined_here;
    for (const std::string& path : spec_files_in(os::join_path(host_root_, folder))) {
      File& file = files_[path] = std::move(known[path]);
      if (const std::string identity = os::file_identity(path); identity != file.identity)
        file = {identity, read_spec(path, kinds)};
      const bool is_current = std::ranges::all_of(file.spec.files, is_on_node);
      for (const std::string& device : file.spec.devices) {
        if (is_current && !defined_here.contains(device)) {
          usable.insert(device);
        } else {
          usable.erase(device);
        }
        defined_here.insert(device);
      }
    }
  }
  return usable;
}

}  // namespace gpuwitness::device_plugin
