#include "os/database.h"

#include <sqlite3.h>

#include "core/text.h"

namespace gpuwitness::os {

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }

tl::unexpected<Error> Database::failure() {
  const int code = sqlite3_errcode(handle_.get());
  damaged_ = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  return fail("{}", printable(sqlite3_errmsg(handle_.get())));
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

Result<> Database::transaction(const std::function<Result<>()>& body) {
  auto done = script("BEGIN IMMEDIATE").and_then(body).and_then([&] { return script("COMMIT"); });
  if (!done) sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  return done;
}

tl::expected<Database, Database::OpenError> Database::open(const std::string& path,
                                                           std::span<const std::string_view> migrations) {
  Database database;
  const auto refuse = [&](const Error& error) {
    return tl::unexpected(OpenError{database.damaged_ ? Refusal::kDamaged : Refusal::kCannotOpen, error.message});
  };
  sqlite3* handle = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  database.handle_.reset(handle);
  if (opened != SQLITE_OK) return refuse(database.failure().value());
  sqlite3_busy_timeout(handle, 2000);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);  // until it is known to be ours

  const auto stored = database.run("PRAGMA user_version");
  if (!stored) return refuse(stored.error());
  const size_t version = parse_integer<size_t>(stored->at(0)).value_or(SIZE_MAX);
  if (version > migrations.size()) {
    return tl::unexpected(OpenError{
        Refusal::kTooNew,
        fmt::format("it has format {}, and this release knows only up to {}", stored->at(0), migrations.size())});
  }
  auto ready = database.script(
      "PRAGMA cache_size = -256; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 2097152");
  if (!ready) return refuse(ready.error());
  const auto check = database.run("PRAGMA quick_check(1)");
  if (!check) return refuse(check.error());
  if (check->at(0) != "ok") return tl::unexpected(OpenError{Refusal::kDamaged, printable(check->at(0), 200)});
  for (size_t next = version; ready && next < migrations.size(); ++next) {
    ready = database.transaction(
        [&] { return database.script(fmt::format("{}; PRAGMA user_version = {}", migrations[next], next + 1)); });
  }
  if (!ready) return refuse(ready.error());
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  return database;
}

}  // namespace gpuwitness::os
