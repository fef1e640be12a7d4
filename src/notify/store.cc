#include "notify/store.h"

#include "core/text.h"
#include "os/log.h"
#include "os/state_folder.h"

namespace gpuwitness::notify {
namespace {

// Append only.
constexpr std::string_view kMigrations[] = {"CREATE TABLE items (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT"};

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const std::string& path) {
  auto database = os::Database::open(path, kMigrations);
  if (!database && database.error().refusal == os::Database::Refusal::kDamaged) {
    const auto kept = os::set_aside(path, "damaged");
    if (!kept) return pass_on(kept);
    os::log("the outbox is damaged ({}). It is kept as {}, and a new one starts.", database.error().message,
            printable(*kept));
    database = os::Database::open(path, kMigrations);
  }
  if (!database) {
    return fail(
        "cannot open the outbox {}: {}\n  It is untouched. Check the disk and the release, or choose another "
        "--state-dir.",
        printable(path), database.error().message);
  }
  return std::unique_ptr<Store>(new Store(std::move(*database)));
}

std::map<std::string, std::string> Store::load(const std::string& prefix) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> items;
  const auto rows = database_.run(
      "SELECT name || char(10) || body FROM items WHERE name >= ?1 AND name < ?1 || char(1114111)", {prefix});
  if (!rows) os::log("cannot read the outbox: {}", rows.error().message);
  for (const std::string& row : rows.value_or(std::vector<std::string>())) {
    items.emplace(before(row, "\n").substr(prefix.size()), after(row, "\n"));
  }
  return items;
}

Result<> Store::write(const Edits& edits) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, body] : edits) unwritten_[name] = body;
  if (unwritten_.empty()) return {};
  auto written = database_.transaction([&]() -> Result<> {
    for (const auto& [name, body] : unwritten_) {
      const auto done = body ? database_.run("INSERT OR REPLACE INTO items VALUES (?, ?)", {name, *body})
                             : database_.run("DELETE FROM items WHERE name = ?", {name});
      if (!done) return pass_on(done);
    }
    return {};
  });
  if (written) unwritten_.clear();
  if (!written && !failing_)
    os::log("cannot write the outbox: {}\n  Cards still go out, but a restart would lose or repeat some.",
            written.error().message);
  failing_ = !written;
  return written;
}

}  // namespace gpuwitness::notify
