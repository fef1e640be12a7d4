#include "sources/gpu/nvidia_smi/query_fields.h"

#include <algorithm>

#include "platform/os/log.h"
#include "sources/gpu/nvidia_smi/columns.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::gpu {

std::vector<std::string> QueryFields::names() const {
  std::vector<std::string> names = {"index", "pci.bus_id", "uuid", "serial", "count"};
  for (const Column& column : columns()) {
    const bool is_renamed = !column.other_name.empty() && unsupported_.contains(column.name);
    names.emplace_back(is_renamed ? column.other_name : column.name);
  }
  names.emplace_back("name");
  std::erase_if(names, [&](const std::string& name) { return unsupported_.contains(name); });
  return names;
}

bool QueryFields::offers(Field field) const {
  return std::ranges::any_of(
      columns(), [&](const Column& column) { return column.field == field && !unsupported_.contains(column.name); });
}

void QueryFields::learn_field_list(std::string_view help_output) {
  const std::set<std::string> offered = parse_field_list(help_output);
  if (!offered.contains("pci.bus_id")) return;
  unsupported_.clear();
  for (const Column& column : columns()) {
    for (const std::string_view name : {column.name, column.other_name}) {
      if (!offered.contains(std::string(name))) unsupported_.emplace(name);
    }
  }
  state_ = State::kKnown;
}

bool QueryFields::drop(const std::string& name) {
  if (name == "index") return false;  // every driver has it, and the query must keep a field
  const bool is_new = unsupported_.insert(name).second;
  if (is_new) os::log_debug("nvidia-smi rejects the field {}, so it is left out", sanitize(name));
  return is_new;
}

void QueryFields::set_driver_version(const std::string& version) {
  if (!driver_version_.empty() && version != driver_version_) {
    os::log_debug("the driver has changed to {}, so its fields are listed again", version);
    unsupported_.clear();
    state_ = State::kGuessed;
  }
  driver_version_ = version;
}

}  // namespace gpuwitness::gpu
