#include "db/views.h"

#include <array>
#include <utility>

#include "base/format.h"
#include "db/blame.h"

namespace qtune {
namespace {

// Every reader of the file parses these, so they keep to the syntax of SQLite 3.25. Names that begin with _ are
// private.
const auto kViews = std::to_array<std::pair<const char*, std::string>>({
    {"_pairs", "SELECT DISTINCT task_id, device_id FROM runs JOIN run_tasks ON run_id = id"},

    // What the latest run on each device was made with.
    {"_builds", R"sql(
SELECT device_id, compiler, templates FROM (
  SELECT *, row_number() OVER (PARTITION BY device_id ORDER BY started_at_us DESC, uid) AS age
  FROM runs JOIN run_settings ON run_id = id)
WHERE age = 1)sql"},

    {"_dated", R"sql(
SELECT m.*, b.compiler IS NOT NULL AND (b.compiler != m.compiler OR
  json_extract(b.templates, '$.' || json_quote(template)) IS NOT template_version) AS stale
FROM measurements m LEFT JOIN _builds b USING (device_id))sql"},

    // The views from here to _best state the rules of best.cpp in SQL.
    {"_usable", R"sql(
SELECT * FROM _dated m WHERE time_us > 0 AND NOT EXISTS (
  SELECT 1 FROM _dated f
  WHERE f.time_us IS NULL AND f.task_id = m.task_id AND f.device_id = m.device_id AND f.config = m.config
    AND f.template = m.template AND CASE
      WHEN f.status = 'compile_error' THEN NOT f.stale AND m.stale
      WHEN )sql" + may_be_transient_sql("f") +
                    R"sql( THEN 0
      ELSE NOT f.stale OR (f.template_version = m.template_version AND f.compiler = m.compiler) END))sql"},

    {"_finalists", R"sql(
SELECT id, m.task_id, m.device_id, final_uid, created_at_us, template, config, time_us,
  row_number() OVER final AS place, first_value(stale) OVER final AS stale,
  min(CASE WHEN is_default THEN time_us END) OVER final AS default_us
FROM _pairs p CROSS JOIN _usable m
WHERE m.task_id = p.task_id AND m.device_id = p.device_id AND kind = 'final'
WINDOW final AS (PARTITION BY final_uid ORDER BY time_us, NOT is_default, uid
                 ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))sql"},

    // A final stands if no later one timed its winner again.
    {"_winners", R"sql(
SELECT id, task_id, device_id, default_us FROM (
  SELECT *, row_number() OVER (PARTITION BY task_id, device_id
                               ORDER BY stale, time_us / coalesce(default_us, time_us), final_uid) AS standing
  FROM (SELECT *, row_number() OVER (PARTITION BY task_id, device_id, stale, template, config
                                     ORDER BY created_at_us DESC, final_uid DESC) AS age FROM _finalists)
  WHERE place = 1 AND age = 1)
WHERE standing = 1)sql"},

    {"_best", R"sql(
SELECT m.*, CASE WHEN kind = 'final' THEN default_us WHEN is_default THEN time_us ELSE pacer_us END AS default_us
FROM _pairs p LEFT JOIN _winners w USING (task_id, device_id)
CROSS JOIN _dated m ON m.id = coalesce(w.id, (
  SELECT id FROM _usable t WHERE t.task_id = p.task_id AND t.device_id = p.device_id AND kind = 'search'
  ORDER BY time_us, NOT is_default, uid LIMIT 1)))sql"},

    {"best_records", R"sql(
SELECT name AS device, key, op, macs, template, config, time_us, default_us, default_us / time_us AS gain,
  2e-6 * macs / time_us AS tops, kind, stale, template_version, compiler, created_at_us / 1000000 AS measured_at, uid
FROM _best CROSS JOIN tasks ON tasks.id = task_id CROSS JOIN devices ON devices.id = device_id)sql"},

    {"stale_records", R"sql(
SELECT name AS device, key, template, config, time_us, template_version, m.compiler,
  json_extract(templates, '$.' || json_quote(template)) AS current_template_version, b.compiler AS current_compiler
FROM _best m CROSS JOIN tasks ON tasks.id = task_id CROSS JOIN devices ON devices.id = m.device_id
JOIN _builds b USING (device_id) WHERE stale)sql"},

    // The latest run of each source, with each list of tasks, on each device.
    {"_models", R"sql(
SELECT * FROM (
  SELECT *, row_number() OVER (PARTITION BY device_id, source, (
    SELECT group_concat(task) FROM (SELECT task_id || 'x' || count AS task FROM run_tasks WHERE run_id = runs.id
                                    ORDER BY task_id)) ORDER BY started_at_us DESC, uid) AS age
  FROM runs WHERE strategy != 'audit')
WHERE age = 1)sql"},

    // A node in several tasks of a run was read at several sizes.
    {"_runs_of_several_sizes", R"sql(
SELECT run_id FROM run_tasks, json_each(CASE WHEN json_valid(nodes) THEN nodes ELSE '[]' END) node
GROUP BY run_id, node.value HAVING count(DISTINCT task_id) > 1)sql"},

    // The tasks of one inference, for each run and set of sizes. 'several' is for a run that did not record its sets.
    {"_inferences", R"sql(
SELECT run_id, sizes, task_id, count FROM run_sizes UNION ALL
SELECT run_id, CASE WHEN run_id IN _runs_of_several_sizes THEN 'several' ELSE '' END, task_id, count FROM run_tasks
WHERE run_id NOT IN (SELECT run_id FROM run_sizes))sql"},

    // Each best record, and whether no schedule but the default has been measured.
    {"_searched", R"sql(
SELECT id, task_id, device_id, stale, time_us, default_us, NOT EXISTS (
  SELECT 1 FROM _dated m WHERE m.task_id = b.task_id AND m.device_id = b.device_id AND m.stale = b.stale
    AND NOT m.is_default) AS only_default
FROM _best b)sql"},

    {"model_coverage", R"sql(
SELECT source AS model, name AS device, r.uid AS run, count(*) AS tasks, count(b.id) AS tuned,
  count(CASE WHEN stale THEN 1 END) AS stale, sum(count) AS nodes,
  CASE WHEN sizes != 'several' THEN sum(count * default_us) END AS default_us,
  CASE WHEN sizes != 'several' THEN sum(count * time_us) END AS best_us,
  sizes, count(CASE WHEN only_default THEN 1 END) AS only_default
FROM _models r JOIN devices ON devices.id = r.device_id JOIN _inferences t ON t.run_id = r.id
LEFT JOIN (SELECT * FROM _searched LIMIT -1) b ON b.task_id = t.task_id AND b.device_id = r.device_id
GROUP BY r.id, sizes)sql"},

    {"convergence", R"sql(
SELECT name AS device, key, row_number() OVER trials AS trial, created_at_us / 1000000 AS measured_at, time_us,
  min(time_us) OVER trials AS best_so_far_us, max(pacer_us / time_us) OVER trials AS gain_so_far
FROM tasks CROSS JOIN devices CROSS JOIN measurements
WHERE task_id = tasks.id AND device_id = devices.id AND kind = 'search'
WINDOW trials AS (PARTITION BY name, key ORDER BY created_at_us ROWS UNBOUNDED PRECEDING))sql"},

    {"failure_causes", R"sql(
SELECT name AS device, template, status, count(*) AS failures, count(DISTINCT m.task_id) AS tasks,
  max(created_at_us) / 1000000 AS last_at, message AS last_message
FROM _pairs p CROSS JOIN measurements m CROSS JOIN devices
WHERE m.task_id = p.task_id AND m.device_id = p.device_id AND time_us IS NULL AND devices.id = m.device_id
GROUP BY name, template, status)sql"},

    {"run_summaries", R"sql(
SELECT uid AS run, coalesce(label, '') AS label, source AS model, name AS device, host, strategy, compiler,
  qtune_version, started_at_us / 1000000 AS started_at,
  (SELECT count(*) FROM run_tasks WHERE run_id = runs.id) AS tasks,
  (SELECT count(*) FROM measurements WHERE run_id = runs.id AND kind = 'search') AS trials,
  (SELECT count(*) FROM measurements WHERE run_id = runs.id AND time_us IS NULL) AS failed
FROM runs JOIN devices ON devices.id = device_id LEFT JOIN run_settings ON run_id = runs.id)sql"},

    {"peer_comparison", R"sql(
SELECT devices.name AS device, key, peer, p.name AS kernel, layout, p.time_us AS peer_us, b.time_us AS best_us,
  CASE WHEN layout IN ('rows', 'nhwc', 'nchw', 'nchw4c', 'nchw32c') THEN p.time_us / b.time_us END AS ratio
FROM peer_times p JOIN tasks ON tasks.id = p.task_id JOIN devices ON devices.id = p.device_id
LEFT JOIN (SELECT task_id, device_id, time_us FROM _best LIMIT -1) b
  ON b.task_id = p.task_id AND b.device_id = p.device_id)sql"},
});

}  // namespace

std::string create_views(bool temporary) {
  std::string script;
  for (const auto& [name, select] : kViews) {
    script += text::format("DROP VIEW IF EXISTS {0}.{1}; CREATE VIEW {0}.{1} AS {2};\n", temporary ? "temp" : "main",
                           name, select);
  }
  return script;
}

}  // namespace qtune
