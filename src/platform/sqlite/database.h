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

  // `migrations[n]` takes the schema from version n to n + 1. A file of a later version is left untouched.
  // A file that can be read but not written, as on a full disk, is copied into memory. Each transaction then tries to
  // open the file again, and fails until that works.
  static tl::expected<Database, OpenError> open(const std::string& path, std::span<const std::string_view> migrations);

  // Renames the file to PATH.WHY-TIME and opens a new one. `notice` gets a sentence that tells the operator so.
  // If the disk refuses the rename, the new database is in memory, and each transaction tries the rename again.
  static tl::expected<Database, OpenError> open_anew(const std::string& path,
                                                     std::span<const std::string_view> migrations, std::string_view why,
                                                     std::string& notice);
  // Opens the file read-only, without a check or a migration. It creates and changes no file.
  static tl::expected<Database, OpenError> open_as_is(const std::string& path);

  // Runs one statement, and returns the first column of its rows.
  Result<std::vector<std::string>> run(std::string_view sql, std::initializer_list<std::string_view> parameters = {});
  // Runs `body` in a transaction, which is on disk if this succeeds and is rolled back if it fails.
  // If the file turns out to be damaged, it is set aside, and the next transaction starts an empty one.
  Result<> transaction(const std::function<Result<>()>& body);

  // Whether a transaction has set the file aside since the last call. The caller must then write all its data again.
  bool consume_data_loss() { return std::exchange(data_lost_, false); }

 private:
  // What `handle_` is connected to. A transaction first moves the state down this list, to kOnDisk.
  enum class State : uint8_t {
    kAwaitingSetAside,  // an empty database in memory; the unwanted file is still at `path_`
    kAwaitingFile,      // a copy in memory, or nothing; the file at `path_` has yet to be opened for writing
    kOnDisk,
  };

  struct Close {
    void operator()(sqlite3* handle) const;
  };

  using Opened = tl::expected<void, OpenError>;

  Database(std::string path, std::span<const std::string_view> migrations)
      : path_(std::move(path)), migrations_(migrations) {}

  Opened connect(const std::string& name, int flags);
  Opened check_and_migrate();
  Opened open_file();
  Opened open_in_memory();
  Opened copy_from_file();
  Result<> move_to_disk();
  Result<> script(std::string_view sql);
  Result<> commit_or_roll_back(const std::function<Result<>()>& body);
  // SQLite's latest error. It also sets `last_failure_`.
  tl::unexpected<Error> failure();
  tl::unexpected<OpenError> refusal(const Error& error) const;

  std::string path_;
  std::span<const std::string_view> migrations_;
  std::unique_ptr<sqlite3, Close> handle_;
  State state_ = State::kOnDisk;
  std::string set_aside_reason_;                 // the WHY of open_anew(), in State::kAwaitingSetAside
  Refusal last_failure_ = Refusal::kCannotOpen;  // kDamaged if the latest failure shows that the file is damaged
  bool data_lost_ = false;
};

}  // namespace gpuwitness::sqlite
