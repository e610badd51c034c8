const form = document.querySelector("form");
const problem = document.querySelector("[role=alert]");
const fields = new Map();
let latest = 0;

function addField(name) {
  const field = document.querySelector("template").content.cloneNode(true);
  const [input, choices] = field.querySelectorAll("input, [role=group]");
  field.querySelector("span").textContent = name;
  choices.ariaLabel = `Suggestions for ${name}`;
  fields.set(name, { input, choices });
  form.append(field);
}

/** An estimate's range, or else a chance that is not rounded into a certainty. */
function trustOf({ confidence, low, high }) {
  if (low !== high && confidence <= 0.5) return `likely ${low} to ${high}`;
  if (confidence === null) return "";
  return `${confidence === 1 ? 100 : Math.min(Math.round(100 * confidence), 99)}%`;
}

function choice(input, suggestion) {
  const { value } = suggestion;
  const button = document.createElement("button");
  const note = document.createElement("small");
  note.textContent = trustOf(suggestion);
  button.type = "button";
  button.append(value, note);
  button.addEventListener("click", () => {
    input.value = value;
    input.focus();
    update();
  });
  return button;
}

async function suggest() {
  const record = Object.fromEntries([...fields].map(([name, { input }]) => [name, input.value]));
  const reply = await fetch("suggestions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(record),
  });
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return [body.suggestions, body.ignored].map((byField) => new Map(Object.entries(byField)));
}

async function update() {
  const turn = ++latest;
  let [suggestions, ignored] = [new Map(), new Map()];
  let message = "";
  try {
    [suggestions, ignored] = await suggest();
    message = [...ignored.values()].join("\n");
  } catch (error) {
    message = `No suggestions: ${error.message}`;
  }
  if (turn !== latest) return; // a later keystroke has overtaken this one
  problem.textContent = message;
  for (const [name, { input, choices }] of fields) {
    input.setAttribute("aria-invalid", ignored.has(name));
    choices.replaceChildren(...(suggestions.get(name) ?? []).map((one) => choice(input, one)));
  }
  if (message) form.querySelector(":focus")?.scrollIntoView({ block: "nearest" }); // out from under it
}

(await (await fetch("fields")).json()).forEach(addField);
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
update();
