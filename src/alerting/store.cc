#include "alerting/store.h"

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::alerting {
namespace {

// Append only.
constexpr std::string_view kMigrations[] = {
    "CREATE TABLE items (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT",
    // The table stays. The number keeps out releases that drop an item with a name which they do not know.
    "SELECT 1",
    // Each alert gets the phase that its flags stood for. The gateway's did not know which action they had told, so
    // they get the heaviest, and the upgrade sends nothing.
    R"(UPDATE items SET body = CASE
         WHEN name LIKE 'episode/%' THEN json_set(body,
           '$.phase', iif(body ->> 'told_severity' = 'healthy', 'pending', 'firing'))
         ELSE json_set(json_remove(body, '$.told', '$.over', '$.contact_lost'),
           '$.phase', CASE WHEN body ->> 'over' THEN 'over' WHEN body ->> 'contact_lost' THEN 'contact_lost'
                           WHEN body ->> 'told' = 'healthy' THEN 'pending' ELSE 'firing' END,
           '$.told_severity', iif(body ->> 'told' = 'healthy', body ->> '$.alert.severity', body ->> 'told'),
           '$.told_action', 'inspect_hardware', '$.latest_start', body ->> '$.alert.starts')
       END WHERE (name LIKE 'episode/%' OR name LIKE 'case/%') AND json_valid(body))",
};

tl::unexpected<Error> refusal(const std::string& path, const std::string& cause) {
  return fail(
      "cannot open the outbox {}: {}\n  It is untouched. Check the disk and the release, or choose another "
      "--state-dir.",
      sanitize(path), cause);
}

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const std::string& path, const ItemCheck& check) {
  auto database = sqlite::Database::open(path, kMigrations);
  if (!database && database.error().refusal == sqlite::Database::Refusal::kDamaged) {
    const std::string damage = database.error().message;
    std::string kept;
    database = sqlite::Database::open_anew(path, kMigrations, "damaged", kept);
    os::log("the outbox is damaged ({}). {}.", damage, kept);
  }
  if (!database) return refusal(path, database.error().message);
  const auto rows = database->run("SELECT name || char(10) || body FROM items");
  if (!rows) os::log("cannot read the outbox: {}", rows.error().message);
  std::unique_ptr<Store> store(new Store(std::move(*database)));
  for (const std::string& row : rows.value_or(std::vector<std::string>()))
    store->items_.emplace(before(row, "\n"), after(row, "\n"));
  for (const auto& [name, body] : store->items_) {
    const Result<> readable = check ? check(name, body) : Result<>();
    if (!readable && readable.error().code == ErrorCode::kUnknownName)
      return refusal(path, "a later release wrote it: " + readable.error().message);
  }
  return store;
}

std::map<std::string, std::string> Store::load(const std::string& prefix) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> found;
  for (auto item = items_.lower_bound(prefix); item != items_.end() && item->first.starts_with(prefix); ++item)
    found.emplace(item->first.substr(prefix.size()), item->second);
  return found;
}

Result<> Store::write(const Edits& edits) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, body] : edits) {
    unwritten_.insert(name);
    if (body) {
      items_[name] = *body;
    } else {
      items_.erase(name);
    }
  }
  const bool known_to_work = problem_ && problem_->empty();
  if (unwritten_.empty() && known_to_work) return {};
  auto written = database_.transaction([this] { return write_unwritten(); });
  if (written) unwritten_.clear();
  if (database_.consume_data_loss()) {
    for (const auto& [name, body] : items_) unwritten_.insert(name);
  }
  if (!written && problem_.value_or("").empty())
    os::log("cannot write the outbox: {}\n  Messages still go out, but a restart would lose or repeat some.",
            written.error().message);
  problem_ = written ? "" : "cannot write the outbox: " + written.error().message;
  return written;
}

Result<> Store::write_unwritten() {
  for (const std::string& name : unwritten_) {
    const auto done = items_.contains(name)
                          ? database_.run("INSERT OR REPLACE INTO items VALUES (?, ?)", {name, items_[name]})
                          : database_.run("DELETE FROM items WHERE name = ?", {name});
    if (!done) return propagate(done);
  }
  return {};
}

std::optional<std::string> Store::problem() {
  const std::lock_guard lock(mutex_);
  return problem_;
}

}  // namespace gpuwitness::alerting
