#include "base/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "base/text.h"

namespace gpuwitness {
namespace {

// With aliases, a small file can describe an enormous tree.
constexpr size_t kMaxDepth = 16;
constexpr size_t kMaxNodes = 250000;
constexpr size_t kBytesPerNode = 64;

// Builds the tree as the library parses, so that a limit ends the work at once. It throws an Error.
class Builder : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    // At some stray characters the library starts empty documents without end.
    if (mark.pos == started_at_) refuse(mark.line + 1, "not valid YAML: a stray character");
    started_at_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) add(counted({.line = mark.line + 1}), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    add(counted({.line = mark.line + 1, .text = text}), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) refuse(mark.line + 1, "an alias stands inside what it names");
    add(counted(anchors_.at(anchor)), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({counted({Document::Shape::kList, mark.line + 1}), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({counted({Document::Shape::kMap, mark.line + 1}), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  std::optional<Document> root;

 private:
  // A list or map whose end has not been read.
  struct Open {
    Document node;
    YAML::anchor_t anchor;
    std::optional<Document> key;  // a key whose value comes next
    std::set<std::string> keys;
  };

  [[noreturn]] static void refuse(int line, std::string_view why) { throw fail("line {}: {}", line, why).value(); }

  void count(const Document& node, size_t depth) {
    nodes_ += 1 + (node.key.size() + node.text.size()) / kBytesPerNode;
    if (depth > kMaxDepth) refuse(node.line, fmt::format("it is nested more than {} deep", kMaxDepth));
    if (nodes_ > kMaxNodes) refuse(node.line, fmt::format("it is too large, with more than {} values", kMaxNodes));
    for (const Document& item : node.items) count(item, depth + 1);
  }

  Document counted(Document node) {
    count(node, open_.size());
    return node;
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    add(std::move(last.node), last.anchor);
  }

  void add(Document node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = counted(node);
    if (open_.empty()) {
      if (root) refuse(node.line, "a second document starts here; keep one");
      root = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.shape == Document::Shape::kMap) {
      if (!parent.key) {
        parent.key = std::move(node);
        return;
      }
      node.key = parent.key->text;
      node.line = parent.key->line;
      parent.key.reset();
      const bool is_new_key = parent.keys.insert(lower(node.key)).second;
      if (!is_new_key) refuse(node.line, fmt::format("'{}' is given twice; keep one", sanitize(node.key)));
    }
    parent.node.items.push_back(std::move(node));
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, Document> anchors_;
  size_t nodes_ = 0;
  int started_at_ = -1;
};

// Names the damage that editors and web pages do to a file. The library would misread it, or blame something else.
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
  if (const auto checked = refuse_paste_damage(text); !checked) return propagate(checked);
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    Builder builder;
    while (parser.HandleNextDocument(builder)) {
    }
    return std::move(builder.root).value_or(Document());
  } catch (const Error& error) {
    return tl::unexpected(error);
  } catch (const YAML::Exception& error) {
    return fail("line {}: not valid YAML: {}", error.mark.line + 1, sanitize(error.msg));
  }
}

}  // namespace gpuwitness
