// The buttons and sliders that change the state.
import { facts } from "./data.js";
import { el, subscripted } from "./dom.js";
import { isRecurrent, keepAddress, kindName, linesLayer, stackOf, state, t, update } from "./state.js";

export const controls = (...items) => el("div", { class: "controls" }, items);

// A button that opens another view.
export const link = (id, text, changes, anchor = "view") =>
  el("button", { id, class: "link", onclick: () => update(changes, anchor) }, subscripted(text), " →");

export function picker(key, options, chosen = state[key]) {
  const buttons = options.map(([value, text]) =>
    el(
      "button",
      { id: `${key}-${value}`, "aria-pressed": chosen === value, onclick: () => update({ [key]: value }) },
      text,
    ),
  );
  return el("div", { class: "picker", role: "group", "aria-label": t(key) }, el("span", {}, t(key)), buttons);
}

const layerPicker = (key, stack, chosen) =>
  picker(
    key,
    facts.layers[stack].map((layer) => [layer, layer + 1]),
    chosen,
  );

export const linesPicker = () => controls(layerPicker("lines", "decoder", linesLayer()));

export const headPicker = () =>
  picker(
    "head",
    facts.heads.map((head, place) => [place, head + 1]),
  );

export const blockPickers = () =>
  controls(
    picker(
      "kind",
      ["encoder", "decoder", "cross"].map((kind) => [kind, kindName(kind)]),
    ),
    layerPicker("layer", stackOf(state.kind)),
    !isRecurrent(state.kind) && headPicker(),
  );

// The slider itself stays in place while `draw` runs, so that it can be dragged.
export function slider(key, label, most, draw, describe = String) {
  state[key] = Math.max(0, Math.min(state[key], most));
  const shown = el("output");
  const input = el("input", { id: key, type: "range", min: 0, max: most, value: state[key] });
  const describeValue = () => {
    shown.textContent = input.ariaValueText = describe(state[key]);
  };
  input.oninput = () => {
    state[key] = input.valueAsNumber;
    describeValue();
    draw();
  };
  input.onchange = () => keepAddress();
  describeValue();
  return el("label", { class: "picker" }, el("span", {}, label), input, shown);
}
