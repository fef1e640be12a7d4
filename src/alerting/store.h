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

// Named pieces of JSON in one SQLite file: the notifications that wait, and what has been told. Thread-safe.
class Store {
 public:
  // By name; nothing erases.
  using Edits = std::map<std::string, std::optional<std::string>>;

  // Tries to decode an item, given its name and its JSON.
  using ItemCheck = std::function<Result<>(std::string_view, std::string_view)>;

  // ":memory:" keeps nothing. A damaged file is set aside. A newer one is refused, as is one in which `check` meets
  // a name that only a later release knows.
  static Result<std::unique_ptr<Store>> open(const std::string& path, const ItemCheck& check = {});

  // By the rest of their names, in order.
  std::map<std::string, std::string> load(const std::string& prefix);
  // All or nothing. Edits that fail are tried again with the next write, so a full disk stops no notification.
  Result<> write(const Edits& edits);
  // Why the latest write failed; empty if it worked, and absent before the first.
  std::optional<std::string> problem();

 private:
  explicit Store(sqlite::Database database) : database_(std::move(database)) {}

  std::mutex mutex_;
  sqlite::Database database_;
  std::map<std::string, std::string> items_;  // all of them, as the file may be lost
  std::set<std::string> unwritten_;
  std::optional<std::string> problem_;
};

}  // namespace gpuwitness::alerting
