// The views of one model on one device.

const modelName = ({ model, tasks, device }) => `${model || "--task"} (${tasks} tasks, tuned on ${device})`;
const latencyOf = (task) => task.count * (task.time_us ?? 0);

// `content` gets the model at one set of sizes, with its tasks heaviest first, and the parameters that name it.
const modelView = (content) => async (parameters, summary) => {
  if (!summary.models.length) return nothingTuned();
  const run = parameters.run ?? summary.models[0].run;
  const sets = summary.models.filter((each) => each.run === run);
  const device = parameters.device ?? sets[0]?.device;
  const sizes = parameters.sizes ?? sets[0]?.sizes;
  const model = await ask("model", { run, device, sizes });
  model.tasks.sort((a, b) => latencyOf(b) - latencyOf(a));
  const runs = summary.models.filter((each, i) => each.run !== summary.models[i - 1]?.run);
  return [
    picker("Model", "run", runs.map((each) => [each.run, modelName(each)]), run, { device: null, sizes: null }),
    sets.length > 1 && picker("Sizes", "sizes", sets.map((each) => [each.sizes, each.sizes]), model.sizes),
    picker("Device", "device", summary.devices.map((each) => [each.device, each.device]), model.device),
    ...(await content(model, { run, device, sizes })),
  ];
};

function onlyDefaultNote(tasks) {
  const count = tasks.filter(field("only_default")).length;
  return count > 0 && note(`${count} of ${tasks.length} tasks got only their default; a larger --time or --trials searches them.`);
}

const mixedSizesNote = () => note("This run mixes several sizes and did not record which tasks belong to each, so it has no total. Repeat tune run on the model to record them.");
const nothingTuned = () => [note("Nothing has been tuned into this history yet. Start with:"), code("tune run model.onnx")];

// For the views that plot times.
const tunedView = (content) => modelView((model, parameters) => {
  const tuned = model.tasks.filter((task) => task.time_us != null);
  const coverage = element("a", { href: url("coverage", parameters) }, "Coverage");
  const missing = `${model.tasks.length - tuned.length} of ${model.tasks.length} tasks have no time on this device. `;
  const warning = tuned.length < model.tasks.length && note(missing, coverage, " has the command.");
  const notes = [warning, onlyDefaultNote(model.tasks)];
  return tuned.length ? Promise.resolve(content(model, tuned, parameters)).then((parts) => [...notes, ...parts]) : notes;
});

function peerText({ peer, time_us, ratio, differs }) {
  return `${peer} ${duration(time_us)} (${differs.length ? `other ${differs.join(", ")}` : times(ratio)})`;
}

const latencyView = tunedView(({ tasks, device, sizes }, tuned) => {
  const total = sum(tuned, latencyOf);
  const untunedOf = (task) => task.count * (task.default_us ?? task.time_us);
  const nodes = (text, task) => folded(task.nodes.length > 1 ? `${task.nodes.length} nodes\n${text}` : text);
  const peers = textColumn("Peers", (task) => task.peers.map(peerText).join("; "));
  const totals = sizes === "several"
    ? mixedSizesNote()
    : figures([duration(total), `tuned, for one inference${sizes && ` at ${sizes}`}`], [duration(sum(tuned, untunedOf)), "with default kernels"],
      [times(sum(tuned, untunedOf) / total), "gain"], [digits(2e-6 * sum(tuned, (task) => task.count * task.macs) / total), "TOPS"]);
  return [
    totals,
    bars(tuned.slice(0, 12), (task) => `${task.count} × ${shortKey(task.key)}`,
      [["default", GREY, untunedOf], ["tuned", BLUE, latencyOf]], "µs of one inference", (task) => taskUrl(task.key, device)),
    table("latency", [
      taskColumn(device),
      numberColumn("Count", field("count"), whole),
      numberColumn("Default", field("default_us"), duration),
      numberColumn("Tuned", field("time_us"), duration),
      numberColumn("Gain", field("gain"), times),
      numberColumn("Share", (task) => task.time_us && latencyOf(task) / total, percent),
      textColumn("Nodes", (task) => task.nodes.join("\n"), nodes),
      ...(tasks.some((task) => task.peers.length) ? [peers] : []),
    ], tasks),
  ];
});

const convergenceView = tunedView(async ({ device }, tuned, parameters) => {
  const curves = new Map((await ask("convergence", parameters)).tasks.map((curve) => [curve.key, curve]));
  const rows = tuned.map((task) => ({ ...task, ...curves.get(task.key) })).filter((row) => row.steps.length);
  const gainAt = (row, trial) => row.steps.findLast((step) => step.trial <= trial)?.gain ?? row.steps[0].gain;
  const lateGain = (row) => gainAt(row, row.trials) / gainAt(row, row.trials / 2);
  const verdict = (row) => (row.trials < 16 ? "too few trials to tell" : lateGain(row) > 1.02 ? "still improving" : "settled");
  const traces = rows.slice(0, 10).map((row) => ({
    name: shortKey(row.key), mode: "lines", line: { shape: "hv" }, hoverlabel: { namelength: -1 },
    x: [...row.steps.map(field("trial")), row.trials], y: [...row.steps, row.steps.at(-1)].map(field("gain")),
  }));
  const late = sum(rows, (row) => latencyOf(row) * lateGain(row)) / sum(rows, latencyOf);
  return [
    figures([whole(sum(rows, field("trials"))), "trials"], [times(late), "gained in the second half of them"],
      [whole(rows.filter((row) => verdict(row) === "still improving").length), "still improving"]),
    plot(traces, { xaxis: titled("Trials"), yaxis: titled("Best so far, as a gain over the default"), legend: { font: { size: 11 } }, showlegend: true }),
    note("The ten heaviest tasks. A search's best is flattered by noise; the other views give the finals' times."),
    table("convergence", [
      taskColumn(device),
      numberColumn("Trials", field("trials"), whole),
      numberColumn("Best at", (row) => row.steps.at(-1).trial, whole),
      numberColumn("Gain", (row) => gainAt(row, row.trials), times),
      numberColumn("In the second half", lateGain, times),
      textColumn("Search", verdict),
    ], rows),
  ];
});

const rooflineView = tunedView(({ device, limits }, tuned) => {
  const intensity = (task) => (2 * task.macs) / task.bytes;
  const roof = (x) => Math.min(limits.tops, (x * limits.gb_per_s) / 1000);
  const ridge = (1000 * limits.tops) / limits.gb_per_s;
  const corners = [Math.min(ridge, ...tuned.map(intensity)) / 2, ridge, 2 * Math.max(ridge, ...tuned.map(intensity))];
  const size = tuned.map((task) => 7 + 20 * Math.sqrt(latencyOf(task) / latencyOf(tuned[0])));
  const source = limits.source === "datasheet" ? "the card's datasheet" : "the most that any task has reached on this device, so the true limit is higher";
  return [
    figures([digits(limits.tops), "TOPS at most"], [digits(limits.gb_per_s), "GB/s at most"]),
    plot([
      { name: "limit", mode: "lines", line: { color: GREY, width: 3 }, hoverinfo: "skip", x: corners, y: corners.map(roof) },
      taskPoints(tuned, device, intensity, field("tops"), { marker: { color: BLUE, opacity: 0.6, size } }),
    ], { xaxis: logAxis("Operations for each byte of operands and output"), yaxis: logAxis("TOPS"), showlegend: false }),
    note(`The limit is ${source}. A larger point takes more of the model's time.`),
    table("roofline", [
      taskColumn(device),
      numberColumn("Operations a byte", intensity),
      numberColumn("TOPS", field("tops")),
      numberColumn("Of its limit", (task) => task.tops / roof(intensity(task)), percent),
      textColumn("Limited by", (task) => (intensity(task) < ridge ? "memory" : "arithmetic")),
    ], tuned),
  ];
});

const coverageView = modelView(({ tasks, device, command }) => {
  const inState = (state) => tasks.filter((task) => task.state === state);
  const wanting = [...inState("untuned"), ...inState("stale")];
  const commands = command ?? wanting.map(field("command")).join("\n");
  return [
    figures(...["exact", "stale", "untuned"].map((state) => [whole(inState(state).length), state])),
    ...(wanting.length ? [note(`Run this on a machine with '${device}':`), code(commands)] : [note("Every task has an exact record.")]),
    onlyDefaultNote(tasks),
    table("coverage", [
      taskColumn(device),
      textColumn("State", field("state"), (state) => element("span", { className: state }, state)),
      textColumn("Reason", field("reason")),
      textColumn("For this task alone", (task) => (task.state === "exact" ? "" : `command\n${task.command}`), folded),
    ], [...wanting, ...inState("exact")]),
  ];
});
