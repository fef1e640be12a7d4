#include "apps/scan/read/host_splitter.h"

#include "base/text.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::scan {
namespace {

constexpr uint64_t kLinesReadSingly = 64;
constexpr uint64_t kMaxLinesBeforeHeader = 3;
constexpr size_t kMaxHostsInFile = 20000;

}  // namespace

HostSplitter::Hosts::iterator HostSplitter::host_of(const LineOrigin& origin) {
  if (const auto known = hosts_.find(origin); known != hosts_.end()) return known;
  if (hosts_.size() >= kMaxHostsInFile && origin.is_known()) {
    has_too_many_hosts_ = true;
    return host_of({});
  }
  SavedLog log{.file = file_, .path = origin.path.empty() ? file_ : origin.path, .host = origin.host};
  return hosts_.emplace(origin, Host{std::make_unique<LogReader>(std::move(log), rules_)}).first;
}

// The only host so far takes the first name that a line gives.
bool HostSplitter::is_foreign(std::string_view text, const ParsedLine& line) {
  if (!line.prefix.known) {
    if (const auto label = find_label(text); label && label->is_certain) return true;
  }
  const std::string_view host = telling_name(line.prefix.host);
  if (host.empty() || host == current_->first.host) return false;
  if (current_->first.is_known() || hosts_.size() > 1) return true;
  auto node = hosts_.extract(current_);
  node.key().host = host;
  node.mapped().reader->set_host(host);
  current_ = hosts_.insert(std::move(node)).position;
  return false;
}

// Returns whether the line is the end of a heading.
bool HostSplitter::read_heading(std::string_view line) {
  const std::optional<LineOrigin> origin = headings_.read(line);
  if (!origin) return false;
  flush_batch();
  headed_ = *origin;
  layout_ = Layout::kManyHosts;
  current_ = host_of(headed_);
  if (!headed_.host.empty() && !current_->second.first_line) current_->second.first_line = "";
  return true;
}

// `origin` is what a label, a heading or a log service says.
HostSplitter::Hosts::iterator HostSplitter::host_in(std::string_view line, LineOrigin origin) {
  if (!origin.host.empty()) return host_of(origin);
  const bool is_journal_entry = line.starts_with('{');  // which is slow to parse in full
  const ParsedLine parsed(is_journal_entry ? "" : line);
  const std::string_view host = is_journal_entry ? journal_host(line) : parsed.prefix.host;
  // A line without a host, such as the second of a record, belongs with the line before.
  if (host.empty() && current_->first.path == origin.path) return current_;
  origin.host = telling_name(host);
  return host_of(origin);
}

void HostSplitter::read_line(std::string_view line, uint64_t number) {
  const bool is_in_report = layout_ == Layout::kOneHost && current_->second.reader->is_in_bug_report();
  if (is_in_report) return add_to_batch(current_, line, number);
  if (read_heading(line)) return;
  if (layout_ == Layout::kOneHost && !is_foreign(line, ParsedLine(line))) return add_to_batch(current_, line, number);

  layout_ = Layout::kManyHosts;
  const auto label = find_label(line);
  const bool is_labelled = label && (label->is_certain || hosts_.contains(label->origin));
  const LineOrigin& origin = is_labelled ? label->origin : headed_;
  if (is_labelled) line = label->rest;
  const auto host = host_in(line, origin);
  if (!origin.host.empty() && host->second.first_line.value_or("").empty())
    host->second.first_line = sanitize(trim(line), 100);
  add_to_batch(host, line, number);
}

void HostSplitter::add_to_batch(Hosts::iterator host, std::string_view line, uint64_t number) {
  if (host != current_) flush_batch();
  current_ = host;
  if (batch_.empty()) batch_line_ = number;
  batch_ += line;
  // A reader knows a bug report only by the start of what it is given.
  if (number <= kLinesReadSingly || trim(line).ends_with("___")) flush_batch();
}

void HostSplitter::flush_batch() {
  if (!batch_.empty()) current_->second.reader->read(batch_, batch_line_);
  batch_.clear();
}

void HostSplitter::read(std::string_view block) {
  if (hosts_.empty()) current_ = host_of({});
  if (next_line_ == 1) headings_.learn_style(block);
  const auto can_pass_whole = [&] {
    if (layout_ != Layout::kOneHost || export_ || next_line_ <= kLinesReadSingly) return false;
    const std::string_view last_line = block.substr(block.substr(0, block.size() - 1).rfind('\n') + 1);
    if (current_->second.reader->is_in_bug_report() || !is_foreign(last_line, ParsedLine(last_line.substr(0, 4096))))
      return true;
    layout_ = Layout::kManyHosts;
    return false;
  };
  while (!block.empty() && !can_pass_whole()) {
    const std::string_view line = block.substr(0, std::min(block.find('\n'), block.size() - 1) + 1);
    block.remove_prefix(line.size());
    if (!export_ && next_line_ <= kMaxLinesBeforeHeader) export_ = LineExport::starting_at(line);
    if (!export_) {
      read_line(line, next_line_);
    } else if (const auto record = export_->read(line)) {
      read(*record, next_line_);
    }
    if (line.ends_with('\n')) ++next_line_;
  }
  flush_batch();
  pass_whole(block);
}

void HostSplitter::pass_whole(std::string_view block) {
  // These wait until the reader has returned, since their hosts' readers must not run inside it.
  std::vector<std::pair<std::string, uint64_t>> foreign;
  const auto divert = [&](const ParsedLine& line, uint64_t number) {
    if (!is_foreign(line.text, line)) return false;
    foreign.emplace_back(std::string(line.text) + "\n", number);
    return true;
  };
  LogReader& reader = *current_->second.reader;
  next_line_ += reader.read(block, next_line_, {}, divert);
  for (const auto& [line, number] : foreign) {
    read_line(line, number);
    flush_batch();
  }
}

void HostSplitter::read(const ExportRecord& record, uint64_t line) {
  flush_batch();
  const std::string text = record.message() + "\n";
  // A collector may have put its own name on the lines of many hosts.
  const ParsedLine parsed(text);
  const std::string_view own = telling_name(parsed.prefix.host);
  current_ = host_of({.host = std::string(own.empty() ? telling_name(record.host()) : own)});
  current_->second.reader->read(text, line, record.envelope());
  if (!current_->second.first_record) current_->second.first_record = sanitize(trim(text), 100);
}

std::vector<SavedLog> HostSplitter::finish() {
  if (hosts_.empty()) current_ = host_of({});
  if (const auto record = export_ ? export_->read("") : std::nullopt) read(*record, next_line_);
  // A log service's other hosts should have the kernel's lines too, if any has.
  const bool has_kernel_log =
      std::ranges::any_of(hosts_, [](const auto& entry) { return entry.second.reader->has_kernel_lines(); });
  std::vector<SavedLog> logs;
  for (auto& [origin, host] : hosts_) {
    std::vector<SavedLog> own = host.reader->finish();
    host.reader.reset();
    const auto said = has_kernel_log && !origin.host.empty() && host.first_record ? host.first_record : host.first_line;
    if (said && own.size() == 1 && own[0].content == Content::kNothing) {
      own[0].content = Content::kRefusal;
      own[0].why_no_log =
          sanitize(origin.host) + " gave no kernel log" + (said->empty() ? "" : ", only \"" + *said + "\"");
    }
    std::ranges::move(own, std::back_inserter(logs));
  }
  if (has_too_many_hosts_)
    logs[0].problems.push_back(about(file_, fmt::format("it has more than {} hosts; split it", kMaxHostsInFile)));
  return logs;
}

}  // namespace gpuwitness::scan
