#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

struct sqlite3;

namespace gpuwitness::sqlite {

// One SQLite file with a versioned schema. Not thread-safe; every call can block on the disk.
class Database {
 public:
  enum class Refusal : uint8_t { kCannotOpen, kDamaged, kTooNew };
  struct OpenError {
    Refusal refusal;
    std::string message;
  };

  // `migrations[n]` takes the schema from version n to n + 1. A file of a later version is left untouched. One
  // that can be read and not written, as on a full disk, is copied into memory, and each transaction tries it anew.
  static tl::expected<Database, OpenError> open(const std::string& path, std::span<const std::string_view> migrations);

  // Sets the file aside as PATH.WHY-TIME, and opens a new one; `said` gets a sentence about that. If the disk refuses,
  // the new one lies in memory, and each transaction tries again.
  static tl::expected<Database, OpenError> open_anew(const std::string& path,
                                                     std::span<const std::string_view> migrations, std::string_view why,
                                                     std::string& said);
  // Only for reading, with no check and no migration. It makes and changes no file.
  static tl::expected<Database, OpenError> open_as_is(const std::string& path);

  // Runs one statement, and gives the first column of its rows.
  Result<std::vector<std::string>> run(std::string_view sql, std::initializer_list<std::string_view> parameters = {});
  // On disk when it succeeds; undone when it fails. A file that turns out to be damaged is set aside.
  Result<> transaction(const std::function<Result<>()>& body);

  // Whether that has happened since the last call, so that all must be written anew.
  bool take_loss() { return std::exchange(lost_, false); }

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  using Opened = tl::expected<void, OpenError>;

  Database(std::string path, std::span<const std::string_view> migrations)
      : path_(std::move(path)), migrations_(migrations) {}

  Opened connect(const std::string& name, int flags);
  Opened check_and_migrate();
  Opened open_file();
  Opened open_copy();
  Result<> script(std::string_view sql);
  Result<> all_or_nothing(const std::function<Result<>()>& body);
  tl::unexpected<Error> failure();
  tl::unexpected<OpenError> refusal(const Error& error) const;

  std::string path_;
  std::span<const std::string_view> migrations_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::string unwanted_;   // why the file has yet to be set aside
  bool detached_ = false;  // `handle_` is not the file's
  bool damaged_ = false;
  bool lost_ = false;
};

}  // namespace gpuwitness::sqlite
