#include "db/schema.h"

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>
#include <string>

#include "base/format.h"
#include "db/views.h"

namespace qtune {
namespace {

// Integer ids join rows within one file. What identifies a row across files is its name, key or uid.
constexpr const char* kVersion1 = R"sql(
CREATE TABLE format (
  oldest_reader INTEGER NOT NULL
);
INSERT INTO format VALUES (1);

CREATE TABLE devices (
  id           INTEGER PRIMARY KEY,
  name         TEXT NOT NULL UNIQUE,
  target       TEXT NOT NULL,
  model        TEXT NOT NULL,
  architecture TEXT NOT NULL,
  units        INTEGER NOT NULL
);

CREATE TABLE tasks (
  id   INTEGER PRIMARY KEY,
  key  TEXT NOT NULL UNIQUE,
  op   TEXT NOT NULL,
  macs INTEGER NOT NULL
);

CREATE TABLE runs (
  id            INTEGER PRIMARY KEY,
  uid           TEXT NOT NULL UNIQUE,
  device_id     INTEGER NOT NULL REFERENCES devices,
  started_at_us INTEGER NOT NULL,
  qtune_version TEXT NOT NULL,
  source        TEXT NOT NULL,
  strategy      TEXT NOT NULL,
  seed          INTEGER NOT NULL,
  host          TEXT NOT NULL,
  uuid          TEXT NOT NULL,
  driver        TEXT NOT NULL
);

CREATE TABLE run_tasks (
  run_id  INTEGER NOT NULL REFERENCES runs,
  task_id INTEGER NOT NULL REFERENCES tasks,
  count   INTEGER NOT NULL,
  nodes   TEXT NOT NULL,
  PRIMARY KEY (run_id, task_id)
);

CREATE TABLE measurements (
  id               INTEGER PRIMARY KEY,
  uid              TEXT NOT NULL UNIQUE,
  run_id           INTEGER NOT NULL REFERENCES runs,
  task_id          INTEGER NOT NULL REFERENCES tasks,
  device_id        INTEGER NOT NULL REFERENCES devices,
  created_at_us    INTEGER NOT NULL,
  kind             TEXT NOT NULL,
  final_uid        TEXT,
  template         TEXT NOT NULL,
  template_version TEXT NOT NULL,
  compiler         TEXT NOT NULL,
  config           TEXT NOT NULL,
  is_default       INTEGER NOT NULL,
  status           TEXT NOT NULL,
  message          TEXT NOT NULL,
  attempts         INTEGER NOT NULL,
  time_us          REAL,
  spread           REAL,
  samples          INTEGER NOT NULL,
  binary_hash      TEXT,
  CHECK ((status = 'ok') = (time_us IS NOT NULL)),
  CHECK ((kind = 'final') = (final_uid IS NOT NULL))
);
CREATE INDEX measurements_by_task ON measurements (task_id, device_id, kind, time_us);
)sql";

// Version 1 reads such a file, and passes over these columns and the kind 'drift'.
constexpr const char* kVersion2 = R"sql(
ALTER TABLE measurements ADD COLUMN pacer_us REAL;
ALTER TABLE measurements ADD COLUMN sm_clock_mhz INTEGER;
ALTER TABLE measurements ADD COLUMN memory_clock_mhz INTEGER;
ALTER TABLE measurements ADD COLUMN temperature_c INTEGER;
ALTER TABLE measurements ADD COLUMN throttle_reasons INTEGER;
ALTER TABLE measurements ADD COLUMN other_processes INTEGER;
CREATE INDEX failures_by_config ON measurements (task_id, device_id, config) WHERE time_us IS NULL;
CREATE INDEX finals_in_order ON measurements (task_id, device_id, created_at_us, final_uid, time_us)
  WHERE kind = 'final';
CREATE INDEX tasks_by_size ON tasks (op, macs, key);
)sql";

constexpr const char* kVersion3 = R"sql(
ALTER TABLE measurements ADD COLUMN worker TEXT;
CREATE INDEX trials_in_order ON measurements (task_id, device_id, kind, created_at_us, time_us, pacer_us)
  WHERE kind = 'search';
CREATE INDEX measurements_by_run ON measurements (run_id, task_id, kind, time_us);

CREATE TABLE run_settings (
  run_id    INTEGER PRIMARY KEY REFERENCES runs,
  label     TEXT NOT NULL,
  arguments TEXT NOT NULL,
  compiler  TEXT NOT NULL,
  templates TEXT NOT NULL
);

CREATE TABLE peer_times (
  uid       TEXT NOT NULL UNIQUE,
  task_id   INTEGER NOT NULL REFERENCES tasks,
  device_id INTEGER NOT NULL REFERENCES devices,
  peer      TEXT NOT NULL,
  name      TEXT NOT NULL,
  layout    TEXT NOT NULL,
  time_us   REAL NOT NULL CHECK (time_us > 0)
);
)sql";

constexpr const char* kVersion4 = R"sql(
CREATE TABLE run_sizes (
  run_id  INTEGER NOT NULL REFERENCES runs,
  sizes   TEXT NOT NULL,
  task_id INTEGER NOT NULL REFERENCES tasks,
  count   INTEGER NOT NULL,
  PRIMARY KEY (run_id, sizes, task_id)
);
)sql";

// Stand-ins for what versions 2 to 4 added, for reading an older file.
constexpr const char* kColumnsOf2 =
    "NULL AS pacer_us, NULL AS sm_clock_mhz, NULL AS memory_clock_mhz, NULL AS temperature_c, "
    "NULL AS throttle_reasons, NULL AS other_processes, ";
constexpr const char* kTablesOf3 =
    "CREATE TEMP TABLE run_settings (run_id, label, arguments, compiler, templates);"
    "CREATE TEMP TABLE peer_times (uid, task_id, device_id, peer, name, layout, time_us);";
constexpr const char* kTablesOf4 = "CREATE TEMP TABLE run_sizes (run_id, sizes, task_id, count);";

/// Each script takes a file to the next version, and a new file goes through them all. Never edit a released script.
constexpr std::array<const char*, kSchemaVersion> kMigrations{kVersion1, kVersion2, kVersion3, kVersion4};

std::invalid_argument too_new(const sqlite::Connection& connection, std::string_view action) {
  return std::invalid_argument(
      text::format("history '{}' has schema version {}, which is newer than this build can {} ({}); upgrade qtune",
                   connection.path(), schema_version(connection), action, kSchemaVersion));
}

/// A view, a virtual table or a generated column is code, which reading it would run. json_each is SQLite's own, and a
/// file must not put code in its place either.
void require_plain_tables(const sqlite::Connection& connection) {
  constexpr const char* kImpostors = R"sql(
SELECT name FROM sqlite_master t WHERE type IN ('table', 'view')
  AND lower(name) IN ('format', 'devices', 'tasks', 'runs', 'run_tasks', 'run_settings', 'run_sizes', 'measurements',
                      'peer_times', 'json_each')
  AND CASE WHEN sql LIKE 'CREATE TABLE%' THEN EXISTS (SELECT 1 FROM pragma_table_xinfo(t.name) WHERE hidden) ELSE 1 END
)sql";
  connection.run(kImpostors, {}, [&](const sqlite::Row& row) {
    throw std::invalid_argument(
        text::format("history '{}' is damaged: '{}' is not a plain table; restore a copy, or give --db a new file",
                     connection.path(), row.view(0)));
  });
}

}  // namespace

std::int64_t schema_version(const sqlite::Connection& connection) { return connection.integer("PRAGMA user_version"); }

bool check_readable(const sqlite::Connection& connection) {
  // In this order, a file that another process is creating just now is either empty or whole.
  const bool has_tables = connection.integer("SELECT count(*) FROM sqlite_master") != 0;
  const std::int64_t application = connection.integer("PRAGMA application_id");
  if (application != kApplicationId && (has_tables || application != 0)) {
    throw std::invalid_argument(text::format(
        "history '{}' is another program's database, not a qtune history; give --db another file", connection.path()));
  }
  require_plain_tables(connection);
  if (has_tables && connection.integer("SELECT oldest_reader FROM format") > kSchemaVersion) {
    throw too_new(connection, "read");
  }
  return has_tables;
}

void present_as_current(const sqlite::Connection& connection) {
  const std::int64_t version = schema_version(connection);
  // A temporary name hides the file's own.
  std::string script;
  if (version < 3) {
    script += text::format("CREATE TEMP VIEW measurements AS SELECT *, {} NULL AS worker FROM main.measurements; {}",
                           version < 2 ? kColumnsOf2 : "", kTablesOf3);
  }
  if (version < 4) script += kTablesOf4;
  connection.script("PRAGMA query_only = OFF;" + script + create_views(/*temporary=*/true) + "PRAGMA query_only = ON;");
}

void prepare_for_writing(const sqlite::Connection& connection) {
  connection.transaction([&] {
    const bool has_tables = check_readable(connection);
    const std::int64_t version = has_tables ? std::max<std::int64_t>(schema_version(connection), 1) : 0;
    if (version > kSchemaVersion) throw too_new(connection, "write");
    if (version == kSchemaVersion) return;
    for (const char* migration : std::span(kMigrations).subspan(version)) connection.script(migration);
    connection.script(create_views(/*temporary=*/false));
    connection.script(
        text::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kApplicationId, kSchemaVersion));
  });
}

}  // namespace qtune
