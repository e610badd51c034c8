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

function choice(input, { value, confidence, low, high }) {
  const button = document.createElement("button");
  const note = document.createElement("small");
  note.textContent = low === high ? `${Math.round(100 * confidence)}%` : `likely ${low} to ${high}`;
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
  return new Map(Object.entries(body));
}

async function update() {
  const turn = ++latest;
  let suggestions = new Map();
  let message = "";
  try {
    suggestions = await suggest();
  } catch (error) {
    message = `No suggestions: ${error.message}`;
  }
  if (turn !== latest) return; // a later keystroke has overtaken this one
  problem.textContent = message;
  for (const [name, { input, choices }] of fields) {
    choices.replaceChildren(...(suggestions.get(name) ?? []).map((one) => choice(input, one)));
  }
}

(await (await fetch("fields")).json()).forEach(addField);
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
update();
