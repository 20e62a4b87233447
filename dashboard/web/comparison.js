// The report of tune compare.

const report = JSON.parse(document.getElementById("answers").textContent);
const PARTS = [["clipping", "#d1495b"], ["rounding", BLUE], ["weights", GREY], ["saturation", "#edae49"]];
const errorText = (error) => (error == null ? "infinite" : digits(error));

function nodeViews(nodes) {
  const causes = [...new Map(nodes.slice(0, 10).map((node) => [node.cause, node.remedy]))];
  const label = ({ node }) => plain(node.length > 60 ? `…${node.slice(-60)}` : node);
  const points = {
    mode: "markers", marker: { color: BLUE }, x: nodes.map(field("position")), y: nodes.map(field("error")),
    text: nodes.map(label), hovertemplate: "%{text}<br>%{y:.3~r}<extra></extra>",
  };
  return [
    heading("The worst nodes"),
    bars(nodes.slice(0, 10), label, PARTS.map(([name, color]) => [name, color, (node) => node.parts[name]]), "Error that it adds by itself"),
    ...causes.map(([cause, remedy]) => note(element("b", {}, `${cause}: `), remedy)),
    heading("Through the model"),
    plot([points], { height: 300, xaxis: titled("Position in the graph"), yaxis: logAxis("Error") }),
    table("nodes", [
      textColumn("Node", field("node"), (node) => element("span", { className: "key" }, node)),
      ...(new Set(nodes.map(field("model"))).size > 1 ? [textColumn("Of", field("model"))] : []),
      numberColumn("Error", (node) => node.error ?? Infinity, (_, node) => errorText(node.error)),
      textColumn("Likely cause", field("cause")),
      textColumn("Evidence", field("detail")),
    ], nodes),
  ];
}

document.title = `${report.other} – qtune`;
document.querySelector("main").append(
  element("h1", {}, `${report.other} against ${report.model}`),
  figures([errorText(report.error), "relative error"], [digits(report.snr_db), "dB signal to noise"],
    [report.cosine.toFixed(5), "cosine"], [percent(report.top1_agreement), "top-1 agreement"],
    ...(report.accuracy ? [[`${percent(report.accuracy.model)} → ${percent(report.accuracy.other)}`, "accuracy"]] : [])),
  note(`Of the worst output, over ${report.samples} samples.`),
  ...report.notices.map((text) => note(text)),
  ...(report.nodes.length ? nodeViews(report.nodes) : []),
);
await Promise.all([...document.querySelectorAll(".plot")].map((node) => node.draw()));
document.querySelector("main").dataset.shown = location.hash;
