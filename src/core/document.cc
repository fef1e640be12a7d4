#include "core/document.h"

#include <yaml-cpp/yaml.h>

#include <set>

#include "core/text.h"

namespace gpuwitness {
namespace {

// Aliases can make a small file endless.
constexpr int kDeepest = 16;
constexpr int kMostNodes = 100000;

Result<Document> convert(const YAML::Node& node, int depth, int& nodes) {
  Document out{.line = node.Mark().line + 1};
  if (depth > kDeepest || ++nodes > kMostNodes) return fail("line {}: too large or nested too deeply", out.line);
  if (node.IsScalar()) out.text = node.Scalar();
  if (!node.IsMap() && !node.IsSequence()) return out;
  out.shape = node.IsMap() ? Document::Shape::kMap : Document::Shape::kList;
  std::set<std::string> keys;
  for (const auto& entry : node) {
    auto item = convert(node.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry), depth + 1, nodes);
    if (!item) return item;
    if (node.IsMap()) {
      item->key = entry.first.Scalar();
      item->line = entry.first.Mark().line + 1;
      if (!keys.insert(lower(item->key)).second) {
        return fail("line {}: '{}' is given twice; keep one", item->line, printable(item->key));
      }
    }
    out.items.push_back(std::move(*item));
  }
  return out;
}

// What editors and web pages put into a file, and the library misreads or blames on something else.
Result<> refuse_paste_damage(std::string_view text) {
  const bool json = trim(text).starts_with('{');
  int number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#')) continue;
    if (content.starts_with("```")) return fail("line {}: remove the Markdown code fence", number);
    if (contains(before(content, "#"), kNoBreakSpace)) {
      return fail("line {}: it has a no-break space, as text copied from a web page can; type a plain one", number);
    }
    if (!json && contains(line.substr(0, line.find(content[0])), "\t")) {
      return fail("line {}: it is indented with a tab; YAML needs spaces", number);
    }
  }
  return {};
}

}  // namespace

Result<Document> parse_document(std::string_view text) {
  if (const auto checked = refuse_paste_damage(text); !checked) return pass_on(checked);
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text));
    std::erase_if(documents, [](const YAML::Node& node) { return node.IsNull(); });
    if (documents.empty()) return Document{};
    if (documents.size() > 1)
      return fail("line {}: a second document starts here; keep one", documents[1].Mark().line + 1);
    int nodes = 0;
    return convert(documents[0], 0, nodes);
  } catch (const YAML::Exception& error) {
    return fail("line {}: not valid YAML: {}", error.mark.line + 1, printable(error.msg));
  }
}

}  // namespace gpuwitness
