#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "platform/sqlite/database.h"

namespace gpuwitness::alerting {

// Named pieces of JSON in one SQLite file: the notifications that wait, and the state of each alert.
// Thread-safe. open() and write() block on the disk, and the other calls wait for a write that is under way.
class Store {
 public:
  // New bodies by name. An absent body erases the item.
  using Edits = std::map<std::string, std::optional<std::string>>;

  // Tries to decode an item, given its name and its JSON.
  using ItemCheck = std::function<Result<>(std::string_view, std::string_view)>;

  // ":memory:" keeps nothing. A damaged file is set aside. A newer one is refused, as is one in which `check` meets
  // a name that only a later release knows.
  static Result<std::unique_ptr<Store>> open(const std::string& path, const ItemCheck& check = {});

  // The items whose names begin with `prefix`, by the rest of their names.
  std::map<std::string, std::string> load(const std::string& prefix);
  // All or nothing. Edits that fail are tried again with the next write, so a full disk stops no notification.
  Result<> write(const Edits& edits);
  // Why the latest write failed; empty if it worked, and absent before the first.
  std::optional<std::string> problem();

 private:
  explicit Store(sqlite::Database database) : database_(std::move(database)) {}

  Result<> write_unwritten();

  std::mutex mutex_;  // guards all below
  sqlite::Database database_;
  std::map<std::string, std::string> items_;  // all of them, so that a lost file can be written anew
  std::set<std::string> unwritten_;           // the names of the items that differ from the file
  std::optional<std::string> problem_;
};

}  // namespace gpuwitness::alerting
