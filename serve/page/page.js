// Names and values come from users' data, so they enter the page only as text nodes and properties.

const MOST_CLASSES_SHOWN = 10;
const byId = (id) => document.getElementById(id);
let models = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

async function ask(path, body) {
  const token = byId("token").value;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body });
  const reply = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

const chosenModel = () => models[byId("models").selectedIndex];
const pathOf = (model) => `v1/models/${model.name}/versions/${model.version}:predict`;

// A number is sent as it was typed, so a long id keeps its digits.
function spell(input, text) {
  if (text.trim() === "") return "null";
  const one = (item) =>
    input.type === "number" && /^\s*-?(0|[1-9]\d*)(\.\d+)?\s*$/.test(item) ? item.trim() : JSON.stringify(item);
  return input.width > 1 ? `[${text.split(",").map(one)}]` : one(text);
}

function requestBody() {
  const fields = byId("fields").querySelectorAll("input");
  const cells = chosenModel().inputs.map((input, i) => `${JSON.stringify(input.name)}: ${spell(input, fields[i].value)}`);
  return `{"instances": [{${cells.join(", ")}}]}`;
}

function showCommand() {
  const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const token = byId("token").value ? ' -H "Authorization: Bearer $TOKEN"' : "";
  const url = new URL(pathOf(chosenModel()), location.href).href;
  byId("command").textContent = `curl${token} ${quote(url)} -d ${quote(requestBody())}`;
}

function makeField(input, index) {
  const many = input.width > 1;
  const field = make("input", { value: many ? Array(input.width).fill(input.example).join(",") : input.example });
  const hint = many ? `${input.width} numbers, with commas` : input.separator ? `a list, with ${input.separator}` : input.type;
  const label = make("label", {}, input.name, " ", make("small", {}, hint), field);
  if (input.values) {
    field.setAttribute("list", `values-${index}`);
    label.append(make("datalist", { id: `values-${index}` }, ...input.values.map((value) => make("option", { value }))));
  }
  return label;
}

function showModel() {
  const model = chosenModel();
  const facts = {
    Predicts: model.heads.map((head) => `${head.label ?? "values"} (${head.task})`).join(", "),
    Version: model.version,
    "Training step": model.step.toLocaleString("en"),
    "Weights' digest": model.weights_digest,
  };
  document.title = `${model.name} – lockstep`;
  byId("title").textContent = model.name;
  byId("facts").replaceChildren(
    ...Object.entries(facts).map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))),
  );
  byId("fields").replaceChildren(...model.inputs.map(makeField));
  byId("result").replaceChildren(make("p", { className: "hint" }, "Fill in the row, and press Score."));
  byId("model").hidden = false;
  showCommand();
}

function describeHead(head, prediction) {
  const output = (name) => prediction[head.name ? `${name}/${head.name}` : name];
  const line = (name, ...cells) => make("tr", {}, make("th", {}, name), ...cells.map((cell) => make("td", {}, cell)));
  const lines = head.classes.length
    ? output("probabilities")
        .map((value, i) => ({ value, name: head.classes[i] }))
        .sort((a, b) => b.value - a.value)
        .slice(0, MOST_CLASSES_SHOWN)
        .map(({ value, name }) => line(name, make("progress", { value }), String(value)))
    : head.quantiles.map((level) => line(`quantile ${level}`, String(output(`quantile_${level}`))));
  const answer = (output("classes") ?? output("predictions")).filter((each) => each !== "").join(", ");
  return [
    make("p", { className: "answer" }, `${head.label ?? "values"}: `, make("strong", {}, answer || "none")),
    make("table", {}, ...lines),
  ];
}

async function score() {
  const model = chosenModel();
  try {
    const [prediction] = (await ask(pathOf(model), requestBody())).predictions;
    byId("result").replaceChildren(...model.heads.flatMap((head) => describeHead(head, prediction)));
  } catch (error) {
    byId("result").replaceChildren(make("p", { className: "refused" }, error.message));
  }
}

async function load() {
  try {
    ({ models } = await ask("models"));
  } catch (error) {
    const locked = error.status === 401;
    const refusal = byId("token").value ? "That is not this server's token." : "This server needs its token.";
    Object.assign(byId("problem"), { hidden: false, textContent: locked ? refusal : error.message });
    byId("unlock").hidden = !locked;
    return;
  }
  byId("problem").hidden = byId("unlock").hidden = true;
  byId("choice").hidden = models.length < 2;
  byId("models").replaceChildren(...models.map((model) => make("option", {}, `${model.name}, version ${model.version}`)));
  showModel();
}

for (const [id, act] of [["row", score], ["unlock", load]]) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}
byId("models").addEventListener("change", showModel);
byId("fields").addEventListener("input", showCommand);
load();
