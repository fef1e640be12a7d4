#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.h"

struct sqlite3;

namespace gpuwitness::os {

// One SQLite file with a versioned schema. Not thread-safe; every call can block on the disk.
class Database {
 public:
  enum class Refusal : uint8_t { kCannotOpen, kDamaged, kTooNew };
  struct OpenError {
    Refusal refusal;
    std::string message;
  };

  // `migrations[n]` takes the schema from version n to n + 1. A file of a later version is left untouched.
  static tl::expected<Database, OpenError> open(const std::string& path, std::span<const std::string_view> migrations);

  // Runs one statement, and gives the first column of its rows.
  Result<std::vector<std::string>> run(std::string_view sql, std::initializer_list<std::string_view> parameters = {});
  // On disk when it succeeds; undone when it fails.
  Result<> transaction(const std::function<Result<>()>& body);

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  Result<> script(std::string_view sql);
  tl::unexpected<Error> failure();

  std::unique_ptr<sqlite3, Close> handle_;
  bool damaged_ = false;
};

}  // namespace gpuwitness::os
