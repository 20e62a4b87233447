#include "db/history.h"

#include <chrono>
#include <nlohmann/json.hpp>
#include <random>
#include <stdexcept>
#include <utility>

#include "base/format.h"
#include "db/schema.h"
#include "runtime/hash.h"
#include "tasks/key.h"

namespace qtune {
namespace {

namespace fs = std::filesystem;
using sqlite::Connection;
using sqlite::Value;

std::string new_uid() {
  std::random_device random;
  return text::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::int64_t now_us() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1); }

Value null_unless(bool present, Value value) { return present ? std::move(value) : nullptr; }

Value or_null(const auto& value) { return value ? Value(*value) : nullptr; }

std::string to_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

void require_file(const fs::path& path) {
  std::error_code unknown;  // SQLite reports what cannot even be looked at
  const fs::file_status status = fs::status(path, unknown);
  if (path.empty() || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw std::invalid_argument(text::format("history '{}' is not a file; give --db a file's name", path.string()));
  }
}

bool is_missing(const fs::path& path) {
  std::error_code unknown;
  return fs::status(path, unknown).type() == fs::file_type::not_found;
}

}  // namespace

History History::read(const fs::path& path, const Registry& registry) {
  require_file(path);
  if (is_missing(path)) {
    throw std::invalid_argument(
        text::format("history '{}' does not exist; check the path, or create it with tune run", path.string()));
  }
  Connection connection(path, Connection::Access::read);
  connection.disable_stored_code();
  return check_readable(connection) ? History(std::move(connection), registry) : temporary(registry);
}

History History::read_as_current(const fs::path& path, const Registry& registry) {
  History history = read(path, registry);
  if (!history.is_temporary()) present_as_current(history.connection_);
  return history;
}

History History::write(const fs::path& path, const Registry& registry) {
  require_file(path);
  if (is_missing(fs::absolute(path).parent_path())) {
    throw std::invalid_argument(text::format("the folder of history '{}' does not exist; create it", path.string()));
  }
  Connection connection(path, Connection::Access::create);
  connection.disable_stored_code();
  prepare_for_writing(connection);
  return {std::move(connection), registry};
}

History History::temporary(const Registry& registry) {
  Connection connection("", Connection::Access::create);
  prepare_for_writing(connection);
  return {std::move(connection), registry};
}

void History::add_device(const Device& device) {
  connection_.run(
      "INSERT OR IGNORE INTO devices (name, target, model, architecture, units) VALUES (?, ?, ?, ?, ?)",
      {name_of(device), std::string(name_of(device.target)), device.model, architecture_of(device), device.units});
}

void History::add_task(const Workload& workload) {
  connection_.run("INSERT OR IGNORE INTO tasks (key, op, macs) VALUES (?, ?, ?)",
                  {key_of(workload), std::string(operator_name(workload)), macs(workload)});
}

std::int64_t History::add_peer_times(const Device& device, const std::vector<PeerTime>& times) {
  std::int64_t added = 0;
  connection_.transaction([&] {
    add_device(device);
    for (const auto& [workload, peer, name, layout, time_us] : times) {
      add_task(workload);
      const std::string key = key_of(workload);
      const std::string uid = hash_of({key, name_of(device), peer, name, layout, text::format("{}", time_us)});
      added += connection_.integer(
          "INSERT OR IGNORE INTO peer_times (uid, peer, name, layout, time_us, task_id, device_id) "
          "SELECT ?, ?, ?, ?, ?, tasks.id, devices.id FROM tasks, devices WHERE key = ? AND name = ? RETURNING 1",
          {uid, peer, name, layout, time_us, key, name_of(device)});
    }
  });
  return added;
}

RunId History::add_run(const TuningRun& run) {
  std::map<std::string, std::string> versions;
  for (const Template& each : registry_.templates()) {
    if (each.target == run.device.target) versions[each.name] = each.version;
  }
  std::int64_t id = 0;
  connection_.transaction([&] {
    add_device(run.device);
    id = connection_.integer(
        "INSERT INTO runs (uid, started_at_us, qtune_version, source, strategy, seed, host, uuid, driver, device_id) "
        "SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, id FROM devices WHERE name = ? RETURNING id",
        {new_uid(), now_us(), run.qtune_version, run.source, run.strategy, run.seed, run.host, run.hardware.uuid,
         run.hardware.driver, name_of(run.device)});
    connection_.run("INSERT INTO run_settings (run_id, label, arguments, compiler, templates) VALUES (?, ?, ?, ?, ?)",
                    {id, run.label, to_json(run.arguments), run.compiler, to_json(versions)});
    for (const Task& task : run.tasks) {
      add_task(task.workload);
      connection_.run(
          "INSERT INTO run_tasks (run_id, count, nodes, task_id) SELECT ?, ?, ?, id FROM tasks WHERE key = ?",
          {id, task.count, to_json(task.nodes), key_of(task.workload)});
      for (const auto& [sizes, count] : task.count_by_sizes) {
        connection_.run(
            "INSERT INTO run_sizes (run_id, sizes, count, task_id) SELECT ?, ?, ?, id FROM tasks WHERE key = ?",
            {id, sizes, count, key_of(task.workload)});
      }
    }
  });
  return RunId{id};
}

void History::add_trial(RunId run, const Workload& workload, const Measurement& trial) {
  add(run, workload, {trial}, "search");
}

void History::add_drift_check(RunId run, const Workload& workload, const Measurement& check) {
  add(run, workload, {check}, "drift");
}

void History::add_final(RunId run, const Workload& workload, const std::vector<Measurement>& finalists) {
  add(run, workload, finalists, "final");
}

void History::add(RunId run, const Workload& workload, const std::vector<Measurement>& rows, const std::string& kind) {
  const Value final_uid = null_unless(kind == "final", new_uid());
  const std::int64_t time = now_us();
  connection_.transaction([&] {
    for (const Measurement& row : rows) {
      const Outcome& outcome = row.outcome;
      const Conditions& gpu = outcome.conditions;
      // Subqueries and not a join, so that an unknown run or task breaks a constraint and is not passed over.
      connection_.run(
          "INSERT INTO measurements (run_id, device_id, task_id, uid, created_at_us, kind, final_uid, template, "
          "  template_version, compiler, config, is_default, status, message, attempts, time_us, spread, samples, "
          "  binary_hash, pacer_us, sm_clock_mhz, memory_clock_mhz, temperature_c, throttle_reasons, other_processes, "
          "worker) "
          "VALUES (?1, (SELECT device_id FROM runs WHERE id = ?1), (SELECT id FROM tasks WHERE key = ?), "
          "  ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {static_cast<std::int64_t>(run),
           key_of(workload),
           new_uid(),
           time,
           kind,
           final_uid,
           row.schedule.template_name,
           row.template_version,
           row.compiler,
           to_json(row.schedule.config),
           row.is_default ? 1 : 0,
           std::string(name_of(outcome.status)),
           outcome.message,
           outcome.attempts,
           null_unless(row.ok(), outcome.time_us),
           null_unless(row.ok(), outcome.spread),
           outcome.samples,
           null_unless(!outcome.binary_hash.empty(), outcome.binary_hash),
           or_null(outcome.pacer_us),
           or_null(gpu.sm_clock_mhz),
           or_null(gpu.memory_clock_mhz),
           or_null(gpu.temperature_c),
           or_null(gpu.throttle_reasons),
           or_null(gpu.other_processes),
           null_unless(!outcome.worker.empty(), outcome.worker)});
    }
  });
}

}  // namespace qtune
