// Plotly reads tags in its labels, so all that come from a history go through plain().

const BLUE = "#1769c2";
const GREY = "#b9c0ca";

const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// A key's shape, without its types, and the start of its formula.
const shortKey = (key) => plain(key.replace(/,(a|w|out|a_zero|w_zero|w_layout|epilogue|pad)=[^,]*/g, "")
  .replace(/,formula=(.{32}).+/, " $1…").replace(":", " "));

// It is drawn once it is on the page, where it has a width. A point whose customdata is a URL leads there.
function plot(traces, layout) {
  const node = element("div", { className: "plot" });
  node.style.height = `${layout.height ?? 440}px`;
  node.draw = async () => {
    const axis = (own) => ({ automargin: true, gridcolor: "#eceef1", zeroline: false, ...own });
    await Plotly.newPlot(node, traces, {
      font: { family: "system-ui, sans-serif", size: 12 },
      margin: { t: 30, r: 20, b: 44, l: 56 },
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
      hovermode: "closest",
      ...layout,
      xaxis: axis(layout.xaxis),
      yaxis: axis(layout.yaxis),
    }, { responsive: true, displayModeBar: false });
    node.on("plotly_click", ({ points }) => points[0].customdata && (location.hash = points[0].customdata));
  };
  return node;
}

const titled = (text, more) => ({ title: { text }, ...more });
const logAxis = (text) => titled(text, { type: "log", dtick: "D2", tickformat: "~g", minorloglabels: "complete" });

// Bars that lie on their side, the first on top. `series` are [name, colour, value(row)].
function bars(rows, label, series, title, link) {
  const traces = series.map(([name, color, value]) => ({
    type: "bar", orientation: "h", name, marker: { color }, hovertemplate: "%{x:.3~r}",
    x: rows.map(value), y: rows.map((_, index) => index), customdata: link && rows.map(link),
  }));
  const yaxis = { autorange: "reversed", tickvals: rows.map((_, index) => index), ticktext: rows.map(label), ticklabelstandoff: 8 };
  const height = 90 + rows.length * (14 + 9 * series.length);
  return plot(traces, { height, xaxis: titled(title), yaxis, showlegend: series.length > 1, bargap: 0.3 });
}

// A point for each task. `more` adds to the trace.
function taskPoints(tasks, device, x, y, more) {
  return {
    mode: "markers", x: tasks.map(x), y: tasks.map(y), marker: { color: BLUE, size: 9, opacity: 0.75 },
    text: tasks.map((task) => shortKey(task.key)), hovertemplate: "%{text}<br>%{x:.3~r}, %{y:.3~r}<extra></extra>",
    customdata: tasks.map((task) => taskUrl(task.key, device)), showlegend: false, ...more,
  };
}
