// Building blocks of the page. Text from a history only ever becomes a text node.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const heading = (text) => element("h2", {}, text);
const note = (...text) => element("p", {}, ...text);
const code = (text) => element("pre", {}, text);

// A URL is #/VIEW?NAME=VALUE, so that it works in a file too.
function place() {
  const [, view = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  return { view: view || "latency", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

function url(view, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `#/${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

const taskUrl = (key, device) => url("task", { run: place().parameters.run, sizes: place().parameters.sizes, device, key });
const taskLink = (key, device) => element("a", { href: taskUrl(key, device), className: "key" }, key);

// `options` are [value, text]. `dropped` are the parameters that depend on this one.
function picker(label, name, options, chosen, dropped = {}) {
  const onchange = ({ target }) => {
    location.hash = url(place().view, { ...place().parameters, ...dropped, [name]: target.value });
  };
  const choices = options.map(([value, text]) => element("option", { value, selected: value === chosen }, text));
  return element("label", {}, `${label} `, element("select", { name, onchange }, choices));
}

function figures(...pairs) {
  const each = ([value, label]) => element("div", {}, element("b", {}, value), element("span", {}, label));
  return element("div", { className: "figures" }, pairs.map(each));
}

const orDash = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");
const digits = orDash((value) => value.toLocaleString("en", { maximumSignificantDigits: 3 }));
const whole = orDash((value) => value.toLocaleString("en"));
const times = orDash((value) => `${value.toFixed(2)}×`);
const percent = orDash((value) => `${(100 * value).toFixed(1)}%`);
const duration = orDash((us) => (us < 1000 ? `${digits(us)} µs` : `${digits(us / 1000)} ms`));
const moment = orDash((seconds) => new Date(1000 * seconds).toLocaleString("sv").slice(0, 16));
const sum = (list, valueOf) => list.reduce((total, each) => total + valueOf(each), 0);
const ratio = (above, below) => (above != null && below ? above / below : null);

// A view's config is the text of JSON, and a task's is an object.
function knobText(config) {
  const text = typeof config === "string" ? config : JSON.stringify(config ?? "");
  return text.replace(/["{}]/g, "").replaceAll(":", "=").replaceAll(",", " ");
}

// Its first line, and the rest on request.
function folded(text) {
  const [first, ...rest] = text.trim().split("\n");
  return rest.length ? element("details", {}, element("summary", {}, first), code(rest.join("\n"))) : first;
}
