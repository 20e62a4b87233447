#include "db/schema.h"

#include <stdexcept>

#include "text/format.h"

namespace qtune {
namespace {

// Integer ids join rows within one file. What identifies a row across files is its name, key or uid.
constexpr const char* kTables = R"sql(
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

std::invalid_argument too_new(const sqlite::Connection& connection, std::string_view action) {
  return std::invalid_argument(
      text::format("history '{}' has schema version {}, which is newer than this build can {} ({}); upgrade qtune",
                   connection.path(), connection.integer("PRAGMA user_version"), action, kSchemaVersion));
}

}  // namespace

bool check_readable(const sqlite::Connection& connection) {
  // In this order, a file that another process is creating just now is either empty or whole.
  const bool has_tables = connection.integer("SELECT count(*) FROM sqlite_schema") != 0;
  const std::int64_t application = connection.integer("PRAGMA application_id");
  if (application != kApplicationId && (has_tables || application != 0)) {
    throw std::invalid_argument(text::format(
        "history '{}' is another program's database, not a qtune history; give --db another file", connection.path()));
  }
  if (has_tables && connection.integer("SELECT oldest_reader FROM format") > kSchemaVersion) {
    throw too_new(connection, "read");
  }
  return has_tables;
}

void prepare_for_writing(const sqlite::Connection& connection) {
  connection.transaction([&] {
    if (check_readable(connection)) {
      if (connection.integer("PRAGMA user_version") > kSchemaVersion) throw too_new(connection, "write");
      return;
    }
    connection.script(
        text::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kApplicationId, kSchemaVersion));
    connection.script(kTables);
  });
}

}  // namespace qtune
