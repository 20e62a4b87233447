// The views of a whole history.

const scheduleColumn = textColumn("Schedule", (row) => `${row.template} ${knobText(row.config)}`,
  (text) => element("code", {}, text));
const failureColumns = [
  textColumn("Status", field("status")),
  scheduleColumn,
  textColumn("Message", field("message"), folded),
  numberColumn("When", field("measured_at"), moment),
];

async function failuresView(_, summary) {
  const { causes, latest } = await ask("failures");
  if (!causes.length) return summary.models.length ? [note("No config has failed.")] : nothingTuned();
  return [
    table("causes", [
      textColumn("Device", field("device")),
      textColumn("Template", field("template")),
      textColumn("Status", field("status")),
      numberColumn("Failures", field("failures"), whole),
      numberColumn("Tasks", field("tasks"), whole),
      textColumn("Latest message", field("last_message"), folded),
    ], causes),
    heading("The latest"),
    table("failures", [taskColumn(), ...failureColumns], latest),
  ];
}

const runName = (run) => [moment(run.started_at), run.label, run.model, run.device].filter(Boolean).join(", ");

async function runsView() {
  const { runs } = await ask("runs");
  if (!runs.length) return nothingTuned();
  return [table("runs", [
    numberColumn("Started", field("started_at"), moment),
    ...["Label", "Model", "Device", "Host", "Compiler", "Strategy"].map((title) => textColumn(title, field(title.toLowerCase()))),
    ...["Tasks", "Trials", "Failed"].map((title) => numberColumn(title, field(title.toLowerCase()), whole)),
  ], runs)];
}

// Either side is a device's best records, or what one run found.
async function compareView(parameters, summary) {
  const { runs } = await ask("runs");
  if (!runs.length) return nothingTuned();
  const sides = [
    ...summary.devices.map(({ device }) => ({ id: device, name: `Best on ${device}`, device, request: ["device", { device }] })),
    ...runs.map((run) => ({ id: run.run, name: `Run of ${runName(run)}`, device: run.device, request: ["run", { run: run.run }] })),
  ];
  const usual = summary.devices.length > 1 ? sides : [sides[2] ?? sides[0], sides[1]];
  const [a, b] = ["a", "b"].map((name, index) => sides.find((side) => side.id === parameters[name]) ?? usual[index]);
  const [first, second] = await Promise.all([a, b].map((side) => ask(...side.request)));
  const other = new Map(second.tasks.map((task) => [task.key, task.time_us]));
  const rows = first.tasks.map(({ key, time_us }) => ({ key, a: time_us, b: other.get(key) })).filter((row) => row.a && row.b);
  const options = sides.map((side) => [side.id, side.name]);
  const pickers = [picker("A", "a", options, a.id), picker("B", "b", options, b.id)];
  if (!rows.length) return [...pickers, note("These two have timed no task in common.")];

  const all = rows.flatMap((row) => [row.a, row.b]);
  const ends = [Math.min(...all) / 1.5, Math.max(...all) * 1.5];
  return [
    ...pickers,
    figures([times(Math.exp(sum(rows, (row) => Math.log(row.a / row.b)) / rows.length)), "B's speed over A's, geometric mean"],
      [whole(rows.length), "in common"]),
    plot([
      { mode: "lines", line: { color: GREY }, hoverinfo: "skip", showlegend: false, x: ends, y: ends },
      taskPoints(rows, b.device, field("a"), field("b")),
    ], { xaxis: logAxis("A, µs"), yaxis: logAxis("B, µs") }),
    note("Below the line, B is the faster."),
    table("compare", [
      taskColumn(b.device),
      numberColumn("A", field("a"), duration),
      numberColumn("B", field("b"), duration),
      numberColumn("B's speed over A's", (row) => row.a / row.b, times),
    ], rows),
  ];
}

async function peersView() {
  const { peers } = await ask("peers");
  if (!peers.length) return [note("No other tuner's log has been imported. For AutoTVM's:"), code("tune db import resnet.log --device t4")];
  return [
    note("Ours is of the very same task, which tune run on the log tunes. There is no ratio where the peer's layout is not one of ours."),
    table("peers", [
      taskColumn(),
      textColumn("Device", field("device")),
      textColumn("Peer", (row) => `${row.peer} ${row.kernel}`),
      textColumn("Its layout", field("layout")),
      numberColumn("Its time", field("peer_us"), duration),
      numberColumn("Ours", field("best_us"), duration),
      numberColumn("Our speed over its", field("ratio"), times),
    ], peers),
  ];
}
