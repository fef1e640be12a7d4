#include "ledger/ledger.h"

#include <fcntl.h>

#include "base/json.h"
#include "base/text.h"
#include "health/state_json.h"
#include "platform/os/files.h"
#include "platform/os/state_folder.h"

namespace gpuwitness::ledger {
namespace {

// Append only: released ledgers have run the earlier ones. Bodies are the JSON of health/state_json.cc.
constexpr std::string_view kMigrations[] = {
    R"(CREATE TABLE current (name TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
       CREATE TABLE closed_incidents (number INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT;
       CREATE TABLE events (number INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT)",
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, body TEXT NOT NULL) STRICT",
    // This changes no table. The higher version keeps out older releases, which mistake an unknown name for damage.
    "SELECT 1",
};

using sqlite::Database;
using OpenError = Database::OpenError;

// SQLite does not notice a changed letter, and a misspelt key would read as "no incident". So the state and the
// position have a checksum, as the last key of their JSON. Rows that were written by older releases have none.
constexpr std::string_view kChecksumKey = R"(,"checksum":")";

std::string with_checksum(std::string_view json) {
  json.remove_suffix(1);
  return fmt::format(R"({}{}{:016x}"}})", json, kChecksumKey, stable_hash(json));
}

bool is_intact(std::string_view body) {
  const size_t at = body.rfind(kChecksumKey);
  return at == std::string_view::npos || with_checksum(body.substr(0, at + 1)) == body;
}

Result<> put(Database& database, std::string_view name, std::string_view body) {
  return database.run("INSERT OR REPLACE INTO current VALUES (?, ?)", {name, body}).map([](const auto&) {});
}

template <class T>
Result<> append(Database& database, std::string_view table, const std::vector<T>& rows, size_t kept) {
  if (rows.empty()) return {};
  const std::string insert = fmt::format("INSERT INTO {} (body) VALUES (?)", table);
  for (const T& row : rows) {
    if (const auto done = database.run(insert, {to_json_text(row)}); !done) return propagate(done);
  }
  return database.run(fmt::format("DELETE FROM {} WHERE number <= last_insert_rowid() - {}", table, kept))
      .map([](const auto&) {});
}

// Reads rows. After a failure it carries on, and `error` holds the latest one.
struct Reader {
  std::vector<std::string> rows(const std::string& sql) {
    auto found = database.run(sql);
    if (!found) error = found.error();
    return std::move(found).value_or(std::vector<std::string>());
  }

  std::optional<std::string> current(std::string_view name) {
    auto found = rows(fmt::format("SELECT body FROM current WHERE name = '{}'", name));
    return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
  }

  template <class T>
  void read(const std::string& body, T& value) {
    auto parsed = from_json_text<T>(body);
    if (parsed) value = std::move(*parsed);
    if (!is_intact(body)) {
      error = Error{"its checksum is wrong"};
    } else if (!parsed) {
      error = parsed.error();
    }
    if (error && error->code == ErrorCode::kUnknownName) too_new = error;
  }

  // A history row with an unknown name stays in the file and is not shown. No decision depends on history.
  template <class T>
  void read_latest(std::string_view table, size_t count, std::vector<T>& list) {
    for (const std::string& body :
         rows(fmt::format("SELECT body FROM {0} WHERE number > (SELECT max(number) FROM {0}) - {1} ORDER BY number",
                          table, count))) {
      auto parsed = from_json_text<T>(body);
      if (parsed) {
        list.push_back(std::move(*parsed));
      } else if (parsed.error().code != ErrorCode::kUnknownName) {
        error = parsed.error();
      }
    }
  }

  Database& database;
  std::optional<Error> error;
  std::optional<Error> too_new;  // the state is whole, and has a name that only a later release knows
};

struct Content {
  Commit stored;
  std::string machine;
  bool has_state = false;
  bool has_checksums = false;
};

Content read_current_state(Reader& reader) {
  const auto state = reader.current("state");
  const auto position = reader.current("position");
  Content content{.machine = reader.current("machine").value_or(""), .has_state = state.has_value()};
  if (state && position) {
    reader.read(*state, content.stored.state);
    reader.read(*position, content.stored.position);
    // Format 2 lowered such an incident to degraded at a reboot, although the card had not been inspected.
    for (health::OpenIncident& incident : content.stored.state.open) {
      if (incident.closing == health::Closing::kFatal) incident.severity = Health::kUnhealthy;
    }
    content.has_checksums = contains(*state, kChecksumKey) && contains(*position, kChecksumKey);
  } else if ((state || position) && !reader.error) {
    reader.error = Error{"its state or its position is gone"};
  }
  return content;
}

// The state of a damaged ledger if its checksums prove it intact, and otherwise empty content.
Content salvage(const std::string& path) {
  auto database = Database::open_as_is(path);
  if (!database) return {};
  Reader reader{*database};
  Content content = read_current_state(reader);
  return !reader.error && content.has_checksums ? std::move(content) : Content();
}

struct Loaded : Content {
  Database database;
};

tl::expected<Loaded, OpenError> load(const std::string& path) {
  auto database = Database::open(path, kMigrations);
  if (!database) return tl::unexpected(database.error());
  Reader reader{*database};
  Content content = read_current_state(reader);
  if (reader.too_new) {
    return tl::unexpected(
        OpenError{Database::Refusal::kTooNew, "a later release wrote it: " + reader.too_new->message});
  }
  reader.read_latest("closed_incidents", kClosedIncidentsKept, content.stored.past.incidents);
  reader.read_latest("events", kEventsShown, content.stored.past.events);
  reader.read_latest("changes", kChangesShown, content.stored.past.changes);
  if (reader.error) return tl::unexpected(OpenError{Database::Refusal::kDamaged, reader.error->message});
  return Loaded{std::move(content), std::move(*database)};
}

// The ledger that the agent starts with.
struct Start {
  tl::expected<Loaded, OpenError> loaded;
  // Whether an agent has run on this machine before. If so, old faults in the kernel log do not predate the install.
  bool installed = false;
  std::string notice;
};

// Loads the ledger at `path`. One that is damaged or another machine's is set aside, and a new one takes its place.
Start load_or_replace(const std::string& path, const std::string& machine, bool installed) {
  auto loaded = load(path);
  const bool damaged = !loaded && loaded.error().refusal == Database::Refusal::kDamaged;
  Content rescued = damaged ? salvage(path) : Content();
  const std::string owner = loaded ? loaded->machine : rescued.machine;
  const bool foreign = !machine.empty() && !owner.empty() && owner != machine;
  if (!foreign && !damaged) return {std::move(loaded), installed};

  const std::string cause = foreign ? "the ledger is another machine's (the DMI product UUID changed)"
                                    : "the ledger is damaged (" + loaded.error().message + ")";
  if (foreign) rescued = {};
  const std::string_view starts_with = rescued.has_state ? "with its open incidents and counts" : "from the kernel log";
  loaded = tl::unexpected(OpenError{});  // closes the file before it is renamed
  std::string kept;
  loaded = Database::open_anew(path, kMigrations, foreign ? "archived" : "damaged", kept).map([&](Database database) {
    return Loaded{std::move(rescued), std::move(database)};
  });
  return {std::move(loaded), !foreign, fmt::format("{}. {} {}.", cause, kept, starts_with)};
}

}  // namespace

Result<Ledger::Opened> Ledger::open(const std::string& folder, const std::string& machine) {
  auto lock = os::lock_state_folder(folder, "agent");
  if (!lock) return propagate(lock);
  const std::string path = os::join_path(folder, "ledger.db");
  // This file outlives a lost ledger, and so tells a loss from a first install.
  const std::string marker = os::join_path(folder, "installed");

  auto [loaded, installed, notice] = load_or_replace(path, machine, os::exists(marker));
  if (!loaded) {
    const bool too_new = loaded.error().refusal == Database::Refusal::kTooNew;
    return fail("cannot open the ledger {}: {}\n  {}", sanitize(path), loaded.error().message,
                too_new ? "It is untouched. Run the newer gpuwitness that wrote it, or choose another --state-dir."
                        : "Check the disk and the folder's owner, or choose another --state-dir.");
  }
  if (!loaded->has_state) {
    loaded->stored.state = {.installed = installed, .is_new = true};
    if (installed && notice.empty()) notice = "the ledger is gone or empty, and a new one starts from the kernel log.";
  }
  Opened opened{Ledger(std::move(*lock), std::move(loaded->database)), std::move(loaded->stored), notice,
                installed && !loaded->has_state};
  opened.ledger.machine_ = machine.empty() ? loaded->machine : machine;
  // A disk that fails here fails again at the first commit, which raises the incident.
  if (opened.ledger.store({opened.stored.state, opened.stored.position})) {
    const os::Fd created(::open(marker.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  }
  return opened;
}

Result<Ledger::Opened> Ledger::open_in_memory(const std::string& folder) {
  auto lock = os::lock_state_folder(folder, "agent");
  if (!lock) return propagate(lock);
  auto loaded = load(":memory:");
  if (!loaded) return fail("cannot make a ledger in memory: {}", loaded.error().message);
  return Opened{Ledger(std::move(*lock), std::move(loaded->database))};
}

Result<> Ledger::store(const Commit& commit) {
  std::string image = health::stored_image(commit.state);
  const bool same_state = image == stored_state_;
  if (same_state && commit.position == stored_position_ && commit.past.incidents.empty() &&
      commit.past.events.empty() && commit.past.changes.empty()) {
    return {};
  }
  const bool is_first_write = stored_state_.empty();
  const bool write_machine = is_first_write && !machine_.empty();
  const auto stored = database_.transaction([&] {
    return put(database_, "position", with_checksum(to_json_text(commit.position)))
        .and_then([&] {
          return same_state ? Result<>() : put(database_, "state", with_checksum(to_json_text(commit.state)));
        })
        .and_then([&] { return write_machine ? put(database_, "machine", machine_) : Result<>(); })
        .and_then([&] { return append(database_, "closed_incidents", commit.past.incidents, kClosedIncidentsKept); })
        .and_then([&] { return append(database_, "events", commit.past.events, kEventsKept); })
        .and_then([&] { return append(database_, "changes", commit.past.changes, kChangesKept); });
  });
  if (database_.consume_data_loss()) stored_state_.clear();
  if (!stored) return fail("cannot write the ledger: {}", stored.error().message);
  stored_state_ = std::move(image);
  stored_position_ = commit.position;
  return {};
}

}  // namespace gpuwitness::ledger
