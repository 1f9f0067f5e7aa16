const byId = (id) => document.getElementById(id);
const getJson = async (path) => (await fetch(path)).json();
const [languages, settings] = await Promise.all([getJson("languages"), getJson("frontend/settings")]);
let newestRequest = 0;
let timer;

function offer(select, codes) {
  const nameOf = (code) => languages.find((each) => each.code === code).name;
  select.replaceChildren(...codes.map((code) => new Option(nameOf(code), code)));
}

function offerTargets() {
  offer(byId("target"), languages.find((each) => each.code === byId("source").value).targets);
}

function show(best, others) {
  byId("result").textContent = best;
  byId("translation").value = best;
  byId("explain").hidden = !best || !settings.explainer;
  byId("others").hidden = others.length === 0;
  const items = others.map((text) => {
    const item = document.createElement("li");
    const button = item.appendChild(document.createElement("button"));
    button.textContent = text;
    button.onclick = () => show(text, [best, ...others.filter((other) => other !== text)]);
    return item;
  });
  byId("alternatives").replaceChildren(...items);
}

async function ask() {
  const fields = { ...Object.fromEntries(new FormData(byId("form"))), alternatives: 3 };
  if (!fields.q.trim()) return {};
  const headers = { "Content-Type": "application/json" };
  try {
    return await (await fetch("translate", { method: "POST", headers, body: JSON.stringify(fields) })).json();
  } catch {
    return { error: "The server can't be reached." };
  }
}

async function translate() {
  const request = ++newestRequest;
  byId("result").ariaBusy = "true";
  const reply = await ask();
  if (request !== newestRequest) return;
  byId("result").ariaBusy = "false";
  byId("error").textContent = reply.error ?? "";
  show(reply.translatedText ?? "", reply.alternatives ?? []);
}

offer(
  byId("source"),
  languages.filter((each) => each.targets.length).map((each) => each.code),
);
offerTargets();
byId("key-row").hidden = !settings.keyRequired;
byId("source").addEventListener("input", offerTargets);
byId("form").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(translate, 200);
});
translate();
