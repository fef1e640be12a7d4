#include "platform/sqlite/database.h"

#include <sqlite3.h>

#include "base/text.h"
#include "platform/net/url.h"
#include "platform/os/files.h"
#include "platform/os/state_folder.h"

namespace gpuwitness::sqlite {

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }

tl::unexpected<Error> Database::failure() {
  const int code = sqlite3_errcode(handle_.get());
  // Our statements fit our schema, so a plain error means that the file has another schema.
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  last_failure_ = damaged ? Refusal::kDamaged : Refusal::kCannotOpen;
  return fail("{}", sanitize(sqlite3_errmsg(handle_.get())));
}

tl::unexpected<Database::OpenError> Database::refusal(const Error& error) const {
  return tl::unexpected(OpenError{last_failure_, error.message});
}

Result<> Database::script(std::string_view sql) {
  if (sqlite3_exec(handle_.get(), std::string(sql).c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return failure();
  return {};
}

Result<std::vector<std::string>> Database::run(std::string_view sql,
                                               std::initializer_list<std::string_view> parameters) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr) != SQLITE_OK) {
    return failure();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int number = 0;
  for (const std::string_view text : parameters) {
    sqlite3_bind_text(statement, ++number, text.empty() ? "" : text.data(), static_cast<int>(text.size()), nullptr);
  }
  std::vector<std::string> rows;
  int status = 0;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, 0));
    rows.emplace_back(text != nullptr ? text : "");
  }
  if (status != SQLITE_DONE) return failure();
  return rows;
}

Result<> Database::commit_or_roll_back(const std::function<Result<>()>& body) {
  auto done = script("BEGIN IMMEDIATE").and_then(body).and_then([&] { return script("COMMIT"); });
  if (!done) sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  return done;
}

Result<> Database::move_to_disk() {
  if (state_ == State::kAwaitingSetAside) {
    if (const auto kept = os::set_aside(path_, set_aside_reason_); !kept) return propagate(kept);
    state_ = State::kAwaitingFile;
  }
  if (state_ == State::kAwaitingFile) {
    Database on_disk(path_, migrations_);
    if (const auto opened = on_disk.open_file(); !opened) return fail("{}", opened.error().message);
    *this = std::move(on_disk);
  }
  return {};
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  if (const auto moved = move_to_disk(); !moved) return propagate(moved);
  last_failure_ = Refusal::kCannotOpen;
  auto done = commit_or_roll_back(body);
  if (done || last_failure_ != Refusal::kDamaged) return done;
  const auto kept = os::set_aside(path_, "damaged");
  if (!kept) return done;
  handle_.reset();
  state_ = State::kAwaitingFile;
  data_lost_ = true;
  return fail("it is damaged ({}). {}", done.error().message, *kept);
}

Database::Opened Database::connect(const std::string& name, int flags) {
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2(name.c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (opened != SQLITE_OK) return refusal(failure().value());
  sqlite3_busy_timeout(handle, 2000);
  // Closing must not change the file until check_and_migrate() has accepted it.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return {};
}

Database::Opened Database::check_and_migrate() {
  const auto stored = run("PRAGMA user_version");
  if (!stored) return refusal(stored.error());
  const size_t version = parse_integer<size_t>(stored->at(0)).value_or(SIZE_MAX);
  if (version > migrations_.size()) {
    return tl::unexpected(OpenError{
        Refusal::kTooNew,
        fmt::format("it has format {}, and this release knows only up to {}", stored->at(0), migrations_.size())});
  }
  if (sqlite3_db_readonly(handle_.get(), "main") == 1) return refusal({"it is read-only"});
  auto ready = script(
      "PRAGMA cache_size = -256; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152");
  if (!ready) return refusal(ready.error());
  const auto check = run("PRAGMA quick_check(1)");
  if (!check) return refusal(check.error());
  if (check->at(0) != "ok") return tl::unexpected(OpenError{Refusal::kDamaged, sanitize(check->at(0), 200)});
  for (size_t next = version; ready && next < migrations_.size(); ++next)
    ready = commit_or_roll_back(
        [&] { return script(fmt::format("{}; PRAGMA user_version = {}", migrations_[next], next + 1)); });
  if (!ready) return refusal(ready.error());
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  return {};
}

Database::Opened Database::open_file() {
  return connect(path_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE).and_then([&] { return check_and_migrate(); });
}

// In exclusive locking mode SQLite keeps the write-ahead log's index in memory, and so creates no -shm file. The
// unix-none VFS takes no real lock, which is safe because the lock on the state folder keeps other processes out.
tl::expected<Database, Database::OpenError> Database::open_as_is(const std::string& path) {
  Database file(path, {});
  const std::string_view how = os::exists(path + "-wal") ? "vfs=unix-none" : "immutable=1";
  const auto ready =
      file.connect(fmt::format("file:{}?{}", net::percent_encoded(path), how), SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  if (!ready) return tl::unexpected(ready.error());
  if (const auto read = file.script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version"); !read)
    return file.refusal(read.error());
  return file;
}

Database::Opened Database::copy_from_file() {
  const auto file = open_as_is(path_);
  if (!file) return tl::unexpected(file.error());
  sqlite3_backup* backup = sqlite3_backup_init(handle_.get(), "main", file->handle_.get(), "main");
  const bool copied = backup != nullptr && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
  const bool finished = sqlite3_backup_finish(backup) == SQLITE_OK;
  if (!copied || !finished) return refusal(failure().value());
  return {};
}

// Starts from a copy of the file, unless there is none or it is about to be set aside.
Database::Opened Database::open_in_memory() {
  auto ready = connect(":memory:", SQLITE_OPEN_READWRITE);
  if (ready && state_ == State::kAwaitingFile && os::has_entry(path_)) ready = copy_from_file();
  return ready.and_then([&] { return check_and_migrate(); });
}

tl::expected<Database, Database::OpenError> Database::open(const std::string& path,
                                                           std::span<const std::string_view> migrations) {
  Database database(path, migrations);
  auto opened = database.open_file();
  if (!opened && opened.error().refusal == Refusal::kCannotOpen) {
    database.state_ = State::kAwaitingFile;
    opened = database.open_in_memory();
  }
  if (!opened) return tl::unexpected(opened.error());
  return database;
}

tl::expected<Database, Database::OpenError> Database::open_anew(const std::string& path,
                                                                std::span<const std::string_view> migrations,
                                                                std::string_view why, std::string& notice) {
  const auto kept = os::set_aside(path, why);
  if (kept) {
    notice = *kept;
    return open(path, migrations);
  }
  notice = fmt::format("It is set aside once the disk allows that ({}), and a new one starts", kept.error().message);
  Database database(path, migrations);
  database.state_ = State::kAwaitingSetAside;
  database.set_aside_reason_ = why;
  return database.open_in_memory().map([&] { return std::move(database); });
}

}  // namespace gpuwitness::sqlite
