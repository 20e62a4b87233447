#include "dashboard/routes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "templates/program.h"

namespace qtune::dashboard {
namespace {

ApiJson changes_route(const ShownHistory& shown, const ApiRequest&) {
  return rows_of(shown,
                 "SELECT (SELECT max(id) FROM measurements) AS measurements, (SELECT count(*) FROM runs) AS runs, "
                 "(SELECT count(*) FROM peer_times) AS peer_times")[0];
}

ApiJson summary_route(const ShownHistory& shown, const ApiRequest&) {
  return {{"history", shown.path},
          {"qtune_version", QTUNE_VERSION},
          {"devices", rows_of(shown, "SELECT name AS device, target FROM devices ORDER BY name")},
          {"models", rows_of(shown, R"sql(
SELECT uid AS run, source AS model, name AS device, sizes, count(*) AS tasks, started_at_us / 1000000 AS started_at
FROM _models m JOIN devices ON devices.id = device_id JOIN _inferences ON run_id = m.id
GROUP BY m.id, sizes ORDER BY started_at_us DESC, uid, length(sizes), sizes)sql")}};
}

ApiJson runs_route(const ShownHistory& shown, const ApiRequest&) {
  return {{"runs", rows_of(shown, "SELECT * FROM run_summaries ORDER BY started_at DESC, run")}};
}

ApiJson run_route(const ShownHistory& shown, const ApiRequest& request) {
  const std::int64_t id = row_of(shown, "run", "SELECT id FROM runs WHERE uid = ?", request.at("run"))["id"];
  return {{"tasks", rows_of(shown, R"sql(
SELECT key, count, coalesce(
  (SELECT time_us FROM measurements WHERE run_id = ?1 AND task_id = t.task_id AND kind = 'final' AND time_us > 0
   ORDER BY created_at_us DESC, time_us LIMIT 1),
  (SELECT min(time_us) FROM measurements WHERE run_id = ?1 AND task_id = t.task_id AND kind = 'search')) AS time_us
FROM run_tasks t JOIN tasks ON tasks.id = task_id WHERE run_id = ?1 ORDER BY key)sql",
                            {id})}};
}

ApiJson device_route(const ShownHistory& shown, const ApiRequest& request) {
  const std::string& name = request.at("device");
  row_of(shown, "device", "SELECT id FROM devices WHERE name = ?", name);
  return {{"tasks", rows_of(shown, "SELECT * FROM best_records WHERE device = ? ORDER BY key", {name})}};
}

ApiJson peers_route(const ShownHistory& shown, const ApiRequest&) {
  return {{"peers", rows_of(shown, "SELECT * FROM peer_comparison ORDER BY device, key, kernel")}};
}

ApiJson failures_route(const ShownHistory& shown, const ApiRequest&) {
  return {{"causes", rows_of(shown, "SELECT * FROM failure_causes ORDER BY failures DESC, device, template, status")},
          {"latest", rows_of(shown, R"sql(
SELECT name AS device, key, template, config, status, message, created_at_us / 1000000 AS measured_at
FROM measurements m JOIN tasks ON tasks.id = task_id JOIN devices ON devices.id = device_id
WHERE m.id IN (SELECT f.id FROM _pairs p CROSS JOIN measurements f
               WHERE f.task_id = p.task_id AND f.device_id = p.device_id AND time_us IS NULL
               ORDER BY created_at_us DESC LIMIT 500)
ORDER BY created_at_us DESC)sql")}};
}

ApiJson source_route(const ShownHistory&, const ApiRequest& request) {
  const auto file = std::ranges::find(embedded_sources(), request.at("path"), &SourceFile::path);
  if (file == embedded_sources().end()) throw NotFound(text::format("no kernel includes '{}'", request.at("path")));
  return {{"text", file->text}};
}

ApiJson json_of(const ShownHistory& shown, const ApiRequest& request) {
  static const std::map<std::string, ApiJson (*)(const ShownHistory&, const ApiRequest&)> kRoutes{
      {"changes", changes_route}, {"convergence", convergence_route},
      {"device", device_route},   {"failures", failures_route},
      {"model", model_route},     {"peers", peers_route},
      {"run", run_route},         {"runs", runs_route},
      {"source", source_route},   {"summary", summary_route},
      {"task", task_route}};
  const auto route = kRoutes.find(request.route);
  if (route == kRoutes.end())
    throw NotFound(text::format("there is no route '{}'; docs/guides/dashboard.md lists them", request.route));
  ApiJson json;
  shown.history.snapshot([&] { json = route->second(shown, request); });
  return json;
}

std::string dump(const ApiJson& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, ApiJson::error_handler_t::replace);
}

}  // namespace

const std::string& ApiRequest::at(const std::string& name) const {
  const auto found = parameters.find(name);
  if (found == parameters.end()) throw NotFound(text::format("'{}' needs the parameter '{}'", route, name));
  return found->second;
}

ApiJson rows_of(const ShownHistory& shown, const std::string& sql, const std::vector<sqlite::Value>& parameters) {
  ApiJson rows = ApiJson::array();
  shown.history.connection().run(sql, parameters, [&](const sqlite::Row& row) {
    ApiJson& object = rows.emplace_back();
    for (int column = 0; column < row.columns(); ++column) {
      object[row.name(column)] = std::visit([](const auto& value) { return ApiJson(value); }, row.value(column));
    }
  });
  return rows;
}

ApiJson row_of(const ShownHistory& shown, std::string_view what, const std::string& sql, const std::string& name) {
  const ApiJson rows = rows_of(shown, sql, {name});
  if (rows.empty()) throw NotFound(text::format("the history has no {} '{}'", what, name));
  return rows[0];
}

std::string answer(const ShownHistory& shown, const ApiRequest& request) { return dump(json_of(shown, request)); }

void answer_all(const ShownHistory& shown, const std::function<void(const ApiRequest&, const std::string&)>& visit) {
  const auto ask = [&](const std::string& route, const ApiJson& parameters = ApiJson::object()) {
    const ApiRequest request{route, parameters};
    try {
      visit(request, answer(shown, request));
    } catch (const std::invalid_argument& error) {  // such as a key that only a later version can read
      visit(request, dump({{"error", error.what()}}));
    }
  };
  const auto ask_each = [&](const std::string& route, const std::string& sql) {
    for (const ApiJson& parameters : rows_of(shown, sql)) ask(route, parameters);
  };
  for (const char* route : {"summary", "runs", "failures", "peers"}) ask(route);
  for (const SourceFile& file : embedded_sources()) ask("source", {{"path", file.path}});
  for (const char* route : {"model", "convergence"})
    ask_each(
        route,
        "SELECT DISTINCT uid AS run, name AS device, sizes FROM _models m JOIN _inferences ON run_id = m.id, devices");
  ask_each("run", "SELECT uid AS run FROM runs");
  ask_each("device", "SELECT name AS device FROM devices");
  ask_each(
      "task",
      "SELECT key, name AS device FROM _pairs JOIN tasks ON tasks.id = task_id JOIN devices ON devices.id = device_id");
}

}  // namespace qtune::dashboard
