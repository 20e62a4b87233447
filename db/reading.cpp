// What is asked of a history. history.cpp opens it and adds to it.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "db/history.h"
#include "db/schema.h"
#include "tasks/key.h"
#include "base/format.h"

namespace qtune {
namespace {

using sqlite::Row;

/// Anything but a JSON object of integers gives a config with no knobs, which no space holds. A general parser would
/// take most of a lookup's time.
Config parse_config(std::string_view text) {
  const auto skip_spaces = [&] { text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size())); };
  const auto take = [&](char token) {
    skip_spaces();
    if (!text.starts_with(token)) return false;
    text.remove_prefix(1);
    return true;
  };
  Config config;
  while (take(config.empty() ? '{' : ',')) {
    if (!take('"')) return {};
    const std::string_view knob = text.substr(0, text.find('"'));
    text.remove_prefix(knob.size());
    if (!take('"') || !take(':')) return {};
    skip_spaces();
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), config.emplace_hint(config.end(), knob, 0)->second);
    if (error != std::errc{}) return {};
    text = {end, text.end()};
  }
  if (!take('}')) return {};
  skip_spaces();
  return text.empty() ? std::move(config) : Config{};
}

/// False if it is passed over.
bool add_row(const Row& row, std::vector<Measurement>& rows) {
  const std::optional<Status> status = parse_status(row.view(5));
  const std::string_view kind = row.view(15);
  if (!status || (kind != "search" && kind != "drift" && kind != "final")) return false;  // a later version's
  if (status == Status::ok && (row.real(7) <= 0 || !std::isfinite(row.real(7)))) return false;
  rows.push_back({.schedule = {row.text(0), parse_config(row.view(1))},
                  .template_version = row.text(2),
                  .compiler = row.text(3),
                  .is_default = row.integer(4) != 0,
                  .outcome = {.status = *status,
                              .message = row.text(6),
                              .time_us = row.real(7),
                              .spread = row.real(8),
                              .samples = static_cast<int>(row.integer(9)),
                              .attempts = static_cast<int>(row.integer(10)),
                              .binary_hash = row.text(11),
                              .pacer_us = row.real(16) > 0 ? std::optional(row.real(16)) : std::nullopt},
                  .uid = row.text(12),
                  .final_uid = row.text(13),
                  .created_at_us = row.integer(14),
                  .is_drift_check = kind == "drift"});
  return true;
}

/// Parameters are a task's key, a device's name and, in the last, a config. The columns are add_row's.
std::array<std::string, 5> queries_for(bool is_version_1) {
  const auto rows_where = [&](std::string_view condition) {
    return text::format(
        "SELECT template, config, template_version, compiler, is_default, status, message, time_us, spread, samples, "
        "  attempts, binary_hash, uid, final_uid, created_at_us, kind, {} "
        "FROM tasks CROSS JOIN devices CROSS JOIN measurements "
        "WHERE key = ?1 AND name = ?2 AND task_id = tasks.id AND device_id = devices.id AND {}",
        is_version_1 ? "NULL" : "pacer_us", condition);
  };
  const std::string finals = rows_where("kind = 'final' AND +time_us > 0 ORDER BY created_at_us, final_uid, time_us");
  return {rows_where("1 ORDER BY created_at_us, uid"), finals, finals,
          rows_where("kind = 'search' AND time_us = (SELECT min(time_us) FROM measurements "
                     "  WHERE task_id = tasks.id AND device_id = devices.id AND kind = 'search' AND time_us > 0)"),
          // Version 1 has no index of failures, but its other index finds them if it is told the kinds.
          rows_where(is_version_1 ? "config = ?3 AND time_us IS NULL AND kind IN ('search', 'final')"
                                  : "config = ?3 AND time_us IS NULL")};
}

}  // namespace

std::vector<Measurement> History::measurements(const Workload& workload, const Device& device, Part part) const {
  if (queries_.front().empty()) queries_ = queries_for(schema_version(connection_) < 2);
  std::vector<sqlite::Value> parameters{key_of(workload), name_of(device)};
  std::vector<Measurement> rows;
  std::set<std::string, std::less<>> configs;
  std::optional<std::pair<std::string, double>> lead;  // a final, and its winner's time
  connection_.run(queries_.at(static_cast<std::size_t>(part)), parameters, [&](const Row& row) {
    const bool trails = part == Part::winners && lead && lead->first == row.view(13) && lead->second < row.real(7);
    if (trails && !configs.contains(row.view(1))) return;
    if (!add_row(row, rows) || trails || part == Part::all) return;
    configs.emplace(row.view(1));
    lead.emplace(row.view(13), row.real(7));
  });
  parameters.emplace_back();
  for (const std::string& config : configs) {
    parameters.back() = config;
    connection_.run(queries_.back(), parameters, [&](const Row& row) { add_row(row, rows); });
  }
  return rows;
}

std::vector<std::string> History::devices_of(const Workload& workload) const {
  std::vector<std::string> names;
  connection_.run(
      "SELECT name FROM devices WHERE EXISTS (SELECT 1 FROM measurements "
      "  WHERE task_id = (SELECT id FROM tasks WHERE key = ?) AND device_id = devices.id) ORDER BY name",
      {key_of(workload)}, [&](const Row& row) { names.push_back(row.text(0)); });
  return names;
}

std::vector<History::Searched> History::searched(Op op, int trials) const {
  std::vector<Searched> pairs;
  connection_.run(
      "SELECT key, name FROM tasks, devices WHERE op = ? AND ? <= (SELECT count(*) FROM measurements "
      "  WHERE task_id = tasks.id AND device_id = devices.id AND kind = 'search') ORDER BY key, name",
      {std::string(name_of(op)), trials}, [&](const Row& row) { pairs.push_back({row.text(0), row.text(1)}); });
  return pairs;
}

std::vector<std::string> History::devices() const {
  std::vector<std::string> names;
  connection_.run("SELECT name FROM devices", {}, [&](const Row& row) { names.push_back(row.text(0)); });
  return names;
}

std::vector<History::Sized> History::tasks(Op op, double least_macs, double most_macs) const {
  std::vector<Sized> found;
  connection_.run("SELECT key, macs FROM tasks WHERE op = ? AND macs BETWEEN ? AND ?",
                  {std::string(name_of(op)), least_macs, most_macs},
                  [&](const Row& row) { found.push_back({row.text(0), row.real(1)}); });
  return found;
}

}  // namespace qtune
