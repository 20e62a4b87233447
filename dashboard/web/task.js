// One task on one device.

function knobPlot({ knob, values }) {
  const trace = (name, color) => ({
    name, mode: "lines+markers", line: { color }, x: values.map(field("value")), y: values.map(field(`${name}_us`)),
    text: values.map(({ trials }) => `${trials} trials`),
  });
  const xaxis = titled(plain(knob), { type: "category" });
  return plot([trace("median", GREY), trace("best", BLUE)], { height: 230, xaxis, yaxis: titled("µs", { rangemode: "tozero" }) });
}

function includedFile(path) {
  const text = code("");
  const ontoggle = async () => (text.textContent ||= (await ask("source", { path })).text);
  return element("details", { ontoggle }, element("summary", {}, element("code", {}, path)), text);
}

async function taskView({ key, device }) {
  const { best, knobs, fastest, failures, trials, failed } = await ask("task", { key, device });
  const failedConfigs = failed ? [heading("Failed configs"), table("task-failures", failureColumns, failures)] : [];
  const title = note(element("code", {}, key), ` on ${device}`);
  if (!best) return [title, note("No config has run on this device."), ...failedConfigs];
  return [
    title,
    figures([duration(best.time_us), "tuned"], [duration(best.default_us), "default"],
      [times(ratio(best.default_us, best.time_us)), "gain"], [whole(trials), "trials"], [whole(failed), "failed"]),
    code(`${best.template} ${knobText(best.config)}`),
    best.reason && element("p", { className: "stale" }, `Stale: ${best.reason}.`),
    ...(knobs.length ? [
      heading("Which knobs matter"),
      bars(knobs, ({ knob }) => plain(knob), [["importance", BLUE, field("importance")]],
        "Share of the variance of log time that the knob explains alone"),
      element("div", { className: "knobs" }, knobs.slice(0, 8).map(knobPlot)),
    ] : []),
    ...failedConfigs,
    heading("The best kernel's source"),
    element("details", { id: "source" }, element("summary", {}, "Its constants"), code(best.source)),
    ...best.includes.map(includedFile),
    heading("The fastest trials"),
    table("task-fastest", [scheduleColumn, numberColumn("Time", field("time_us"), duration)], fastest),
  ];
}
