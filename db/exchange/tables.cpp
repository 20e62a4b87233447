#include "db/exchange/tables.h"

#include <array>
#include <stdexcept>

#include "base/format.h"
#include "db/schema.h"

namespace qtune::exchange {
namespace {

/// For a column that refers to another table, the column that identifies a row there; otherwise empty. So `device`
/// stands for `device_id`, and holds the `name` of that row of `devices`.
std::string_view identity_of(const Column& column) {
  if (column.name == "device") return "name";
  if (column.name == "task") return "key";
  return column.name == "run" ? "uid" : "";
}

}  // namespace

std::span<const Table> tables() {
  using enum ColumnType;
  // clang-format off
  static const std::array kTables{
      Table{"devices", "name", {{"name"}, {"target"}, {"model"}, {"architecture"}, {"units", integer}}},
      Table{"tasks", "key", {{"key"}, {"op"}, {"macs", integer}}},
      Table{"runs", "started_at_us, uid",
            {{"started_at_us", integer}, {"uid"}, {"device"}, {"qtune_version"}, {"source"}, {"strategy"},
             {"seed", integer}, {"host"}, {"uuid"}, {"driver"}}},
      Table{"run_settings", "run", {{"run"}, {"label"}, {"arguments", json}, {"compiler"}, {"templates", json}}},
      Table{"run_tasks", "run, task", {{"run"}, {"task"}, {"count", integer}, {"nodes", json}}},
      Table{"run_sizes", "run, sizes, task", {{"run"}, {"sizes"}, {"task"}, {"count", integer}}},
      Table{"measurements", "device, task, created_at_us, uid",
            {{"device"}, {"task"}, {"created_at_us", integer}, {"uid"}, {"run"}, {"kind"}, {"final_uid"}, {"template"},
             {"config", json}, {"status"}, {"time_us", real}, {"pacer_us", real}, {"spread", real}, {"samples", integer},
             {"is_default", integer}, {"message"}, {"attempts", integer}, {"template_version"}, {"compiler"},
             {"binary_hash"}, {"worker"}, {"sm_clock_mhz", integer}, {"memory_clock_mhz", integer},
             {"temperature_c", integer}, {"throttle_reasons", integer}, {"other_processes", integer}},
            /*holds_times=*/true},
      Table{"peer_times", "device, task, uid",
            {{"device"}, {"task"}, {"uid"}, {"peer"}, {"name"}, {"layout"}, {"time_us", real}},
            /*holds_times=*/true},
  };
  // clang-format on
  return kTables;
}

std::string Table::select() const {
  std::string list;
  for (const Column& column : columns) {
    const std::string_view identity = identity_of(column);
    list += list.empty() ? "" : ", ";
    list += identity.empty() ? std::string(column.name)
                             : text::format("(SELECT {1} FROM {0}s WHERE id = t.{0}_id) AS {0}", column.name, identity);
  }
  return text::format("SELECT {} FROM {} t", list, name);
}

void require_known_schema(const History& history) {
  if (const std::int64_t version = schema_version(history.connection()); version > kSchemaVersion) {
    throw std::invalid_argument(
        text::format("history '{}' has schema version {}, of which this build ({}) would lose a part; upgrade qtune",
                     history.connection().path(), version, kSchemaVersion));
  }
}

Inserter::Inserter(const Table& table, const sqlite::Connection& into, Intake& intake)
    : table_(table), into_(into), intake_(intake) {
  std::string names;
  std::string values;
  for (const Column& column : table.columns) {
    const std::string_view identity = identity_of(column);
    const std::string_view comma = names.empty() ? "" : ", ";
    names += text::format("{}{}{}", comma, column.name, identity.empty() ? "" : "_id");
    // No row has the id 0, so a missing one breaks a constraint even where NULL would mean "choose one".
    values += identity.empty()
                  ? text::format("{}?", comma)
                  : text::format("{}ifnull((SELECT id FROM {}s WHERE {} = ?), 0)", comma, column.name, identity);
  }
  // Unlike OR IGNORE, this passes over duplicates alone.
  sql_ = text::format("INSERT INTO {} ({}) VALUES ({}) ON CONFLICT DO NOTHING", table.name, names, values);
}

void Inserter::insert(const std::vector<sqlite::Value>& row) const {
  into_.run(sql_, row);
  if (!table_.holds_times) return;
  if (into_.changes() > 0) {
    ++intake_.added;
  } else {
    ++intake_.known;
  }
}

void in_bulk(const History& into, const std::function<void()>& body) {
  into.connection().script("PRAGMA cache_size = -400000");  // KiB, taken as needed
  into.connection().transaction(body);
}

}  // namespace qtune::exchange
