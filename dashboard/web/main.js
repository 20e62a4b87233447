// Asking for data, and keeping the page in step with its URL and with the history.

const VIEWS = {
  latency: ["Latency", "Where does the model's time go?", latencyView],
  calls: ["Calls", "Which calls take the model's time?", callsView],
  convergence: ["Convergence", "Is it worth tuning longer?", convergenceView],
  roofline: ["Roofline", "How far is each task from the device's limit?", rooflineView],
  coverage: ["Coverage", "What is untuned or stale?", coverageView],
  failures: ["Failures", "Which configs failed?", failuresView],
  compare: ["Compare", "How do two devices, or two runs, compare?", compareView],
  peers: ["Peers", "How did other tuners do?", peersView],
  runs: ["Runs", "What has been run?", runsView],
  task: [null, "Task", taskView],
};
const POLL_MS = 2000;

const main = document.querySelector("main");
const status = document.getElementById("status");
const requestUrl = (route, parameters) => `api/${url(route, Object.fromEntries(Object.entries(parameters).sort())).slice(2)}`;
const embedded = JSON.parse(document.getElementById("answers").textContent);
const offline = embedded && new Map(embedded.map(([route, parameters, answer]) => [requestUrl(route, parameters), answer]));

async function ask(route, parameters = {}) {
  const address = requestUrl(route, parameters);
  const answer = offline ? structuredClone(offline.get(address)) : await (await fetch(address)).json();
  if (!answer || answer.error) throw new Error(answer?.error ?? "This file has no measurement of that.");
  return answer;
}

let latestRender = 0;

async function render() {
  const turn = ++latestRender;
  const { view, parameters } = place();
  const [, question, content] = Object.hasOwn(VIEWS, view) ? VIEWS[view] : [null, "There is no such view", () => []];
  let parts;
  try {
    const summary = await ask("summary");
    status.textContent = `${summary.history}, ${offline ? "a snapshot" : "live"}`;
    parts = await content(parameters, summary);
  } catch (error) {
    parts = [element("p", { className: "error" }, error.message)];
  }
  if (turn !== latestRender) return;

  const kept = { run: parameters.run, device: parameters.device, sizes: parameters.sizes };
  const link = ([name, [title]]) => element("a", { href: url(name, kept), ariaCurrent: name === view ? "page" : null }, title);
  document.querySelector("nav").replaceChildren(...Object.entries(VIEWS).filter(([, [title]]) => title).map(link));
  document.title = `${question} – qtune`;
  main.querySelectorAll(".plot").forEach((node) => Plotly.purge(node));
  main.replaceChildren(element("h1", {}, question), ...parts.filter(Boolean));
  await Promise.all([...main.querySelectorAll(".plot")].map((node) => node.draw()));
  main.dataset.shown = location.hash;
}

// A refresh would take away what the user is typing into, has unfolded, or is about to copy.
const isInUse = () => main.querySelector("input:focus, select:focus, details[open]") || String(getSelection());

async function follow(seen) {
  try {
    const now = JSON.stringify(await ask("changes"));
    if (now !== seen && (seen === undefined || !isInUse())) {
      seen = now;
      await render();
    }
  } catch (error) {
    status.textContent = `Not updating: ${error.message}`;
    seen = null;
  }
  setTimeout(follow, POLL_MS, seen);
}

addEventListener("hashchange", () => render().then(() => scrollTo(0, 0)));
if (offline) render();
else follow();
