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
  // Our statements fit our schema, so a plain error means that the file has another.
  damaged_ = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
  return fail("{}", sanitize(sqlite3_errmsg(handle_.get())));
}

tl::unexpected<Database::OpenError> Database::refusal(const Error& error) const {
  return tl::unexpected(OpenError{damaged_ ? Refusal::kDamaged : Refusal::kCannotOpen, error.message});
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

Result<> Database::all_or_nothing(const std::function<Result<>()>& body) {
  auto done = script("BEGIN IMMEDIATE").and_then(body).and_then([&] { return script("COMMIT"); });
  if (!done) sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  return done;
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  if (!unwanted_.empty()) {
    if (const auto kept = os::set_aside(path_, unwanted_); !kept) return propagate(kept);
    unwanted_.clear();
  }
  if (detached_) {
    Database real(path_, migrations_);
    if (const auto opened = real.open_file(); !opened) return fail("{}", opened.error().message);
    *this = std::move(real);
  }
  damaged_ = false;
  auto done = all_or_nothing(body);
  if (done || !damaged_) return done;
  const auto kept = os::set_aside(path_, "damaged");
  if (!kept) return done;
  handle_.reset();
  detached_ = lost_ = true;
  return fail("it is damaged ({}). {}", done.error().message, *kept);
}

Database::Opened Database::connect(const std::string& name, int flags) {
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2(name.c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (opened != SQLITE_OK) return refusal(failure().value());
  sqlite3_busy_timeout(handle, 2000);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);  // until it is known to be ours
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
    ready = all_or_nothing(
        [&] { return script(fmt::format("{}; PRAGMA user_version = {}", migrations_[next], next + 1)); });
  if (!ready) return refusal(ready.error());
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  return {};
}

Database::Opened Database::open_file() {
  return connect(path_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE).and_then([&] { return check_and_migrate(); });
}

// The write-ahead log's index lies in memory, which takes a lock that is only pretended: the state folder's keeps
// others out.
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

Database::Opened Database::open_copy() {
  detached_ = true;
  auto ready = connect(":memory:", SQLITE_OPEN_READWRITE);
  if (ready && unwanted_.empty() && os::has_entry(path_)) {
    const auto file = open_as_is(path_);
    if (!file) return tl::unexpected(file.error());
    sqlite3_backup* copying = sqlite3_backup_init(handle_.get(), "main", file->handle_.get(), "main");
    const bool whole = copying != nullptr && sqlite3_backup_step(copying, -1) == SQLITE_DONE;
    if (sqlite3_backup_finish(copying) != SQLITE_OK || !whole) return refusal(failure().value());
  }
  return ready.and_then([&] { return check_and_migrate(); });
}

tl::expected<Database, Database::OpenError> Database::open(const std::string& path,
                                                           std::span<const std::string_view> migrations) {
  Database database(path, migrations);
  auto opened = database.open_file();
  if (!opened && opened.error().refusal == Refusal::kCannotOpen) opened = database.open_copy();
  if (!opened) return tl::unexpected(opened.error());
  return database;
}

tl::expected<Database, Database::OpenError> Database::open_anew(const std::string& path,
                                                                std::span<const std::string_view> migrations,
                                                                std::string_view why, std::string& said) {
  const auto kept = os::set_aside(path, why);
  if (kept) {
    said = *kept;
    return open(path, migrations);
  }
  said = fmt::format("It is set aside once the disk allows that ({}), and a new one starts", kept.error().message);
  Database database(path, migrations);
  database.unwanted_ = why;
  return database.open_copy().map([&] { return std::move(database); });
}

}  // namespace gpuwitness::sqlite
