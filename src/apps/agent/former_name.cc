// The file node-name has four lines: the machine's id, the node's name, its former name, and when that changed. The
// last two are empty until it is renamed. Later releases may add lines.
#include "apps/agent/former_name.h"

#include "base/text.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::agent {

std::optional<outputs::FormerName> note_node_name(const std::string& state_dir, const std::string& name,
                                                  const std::string& machine, Time now) {
  const std::string path = os::join_path(state_dir, "node-name");
  const std::string stored = os::read_start(path, 4096).value_or("");
  std::vector<std::string_view> lines = split(stored, "\n");
  const bool is_own = lines.size() >= 4 && lines[0] == machine;

  std::optional<outputs::FormerName> former;
  if (is_own && lines[1] != name) {
    former = {sanitize(lines[1]), now};
  } else if (is_own) {
    if (const auto changed_at = consume_time(lines[3])) former = {sanitize(lines[2]), *changed_at};
  }
  const std::string text = fmt::format("{}\n{}\n{}\n{}\n", machine, name, former ? former->name : "",
                                       former ? format_time(former->changed_at) : "");
  const Result<> written = text == stored ? Result<>() : os::replace_file(path, text, 0600);
  if (!written) os::log_debug("a later change of this node's name will go unnoticed: {}", written.error().message);
  return former;
}

}  // namespace gpuwitness::agent
