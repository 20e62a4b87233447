// One inference, call by call. A history names each of a task's calls by the principal node that the call computes.

const operatorOf = (task) => task.key.split(":")[0];

// A task that several sets of sizes share has the nodes of them all. Its calls at one set then share a row.
function callsOf(task) {
  if (task.nodes.length === task.count) return task.nodes.map((node) => ({ ...task, node, count: 1 }));
  return [{ ...task, node: `${task.count} ${task.count === 1 ? "call" : "calls"}` }];
}

const callsView = tunedView(({ tasks, device, sizes }, tuned) => {
  if (sizes === "several") return [mixedSizesNote()];
  const total = sum(tuned, latencyOf);
  const calls = tasks.flatMap(callsOf).sort((a, b) => latencyOf(b) - latencyOf(a));
  const timeIn = (operator) => sum(tuned.filter((task) => operatorOf(task) === operator), latencyOf);
  const operators = [...new Set(tuned.map(operatorOf))].sort((a, b) => timeIn(b) - timeIn(a));
  return [
    figures([duration(total), `in ${whole(sum(tasks, field("count")))} calls`],
      ...operators.map((operator) => [percent(timeIn(operator) / total), operator])),
    bars(calls.filter(latencyOf).slice(0, 24), (call) => `${plain(call.node.slice(-60))} (${operatorOf(call)})`,
      [["tuned", BLUE, latencyOf]], "µs of one inference", (call) => taskUrl(call.key, device)),
    note("Each time is that of the call's task, measured alone. tune infer --whole --profile times the calls in place."),
    table("calls", [
      textColumn("Call", field("node")),
      taskColumn(device),
      numberColumn("Default", (call) => call.default_us && call.count * call.default_us, duration),
      numberColumn("Tuned", (call) => call.time_us && latencyOf(call), duration),
      numberColumn("Share", (call) => call.time_us && latencyOf(call) / total, percent),
    ], calls),
  ];
});
