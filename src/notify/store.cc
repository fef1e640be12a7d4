#include "notify/store.h"

#include "core/text.h"
#include "os/log.h"

namespace gpuwitness::notify {
namespace {

// Append only.
constexpr std::string_view kMigrations[] = {"CREATE TABLE items (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT"};

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const std::string& path) {
  auto database = os::Database::open(path, kMigrations);
  if (!database && database.error().refusal == os::Database::Refusal::kDamaged) {
    const std::string damage = database.error().message;
    std::string kept;
    database = os::Database::open_anew(path, kMigrations, "damaged", kept);
    os::log("the outbox is damaged ({}). {}.", damage, kept);
  }
  if (!database) {
    return fail(
        "cannot open the outbox {}: {}\n  It is untouched. Check the disk and the release, or choose another "
        "--state-dir.",
        printable(path), database.error().message);
  }
  const auto rows = database->run("SELECT name || char(10) || body FROM items");
  if (!rows) os::log("cannot read the outbox: {}", rows.error().message);
  std::unique_ptr<Store> store(new Store(std::move(*database)));
  for (const std::string& row : rows.value_or(std::vector<std::string>()))
    store->items_.emplace(before(row, "\n"), after(row, "\n"));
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
    if (body) items_[name] = *body;
    if (!body) items_.erase(name);
  }
  if (unwritten_.empty()) return {};
  auto written = database_.transaction([&]() -> Result<> {
    for (const std::string& name : unwritten_) {
      const auto done = items_.contains(name)
                            ? database_.run("INSERT OR REPLACE INTO items VALUES (?, ?)", {name, items_[name]})
                            : database_.run("DELETE FROM items WHERE name = ?", {name});
      if (!done) return pass_on(done);
    }
    return {};
  });
  if (written) unwritten_.clear();
  if (database_.take_loss()) {
    for (const auto& [name, body] : items_) unwritten_.insert(name);
  }
  if (!written && !failing_)
    os::log("cannot write the outbox: {}\n  Cards still go out, but a restart would lose or repeat some.",
            written.error().message);
  failing_ = !written;
  return written;
}

}  // namespace gpuwitness::notify
