"use strict";
// Users' text reaches the page through textContent alone; the SVG was cleaned when it was made.
const byId = (id) => document.getElementById(id);
const { states, dropped } = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");
const count = (number) => number.toLocaleString("en");
let index = 0;
let picked = null;
let camera = { x: 0, y: 0, scale: 1 };
let drag = null;

function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function look(x, y, scale) {
  camera = { x, y, scale };
  const svg = canvas.firstElementChild;
  if (svg) svg.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

function fit() {
  const svg = canvas.firstElementChild;
  if (!svg) return;
  const [width, height] = [svg.width.baseVal.value, svg.height.baseVal.value];
  const [roomX, roomY] = [canvas.clientWidth, canvas.clientHeight];
  const scale = Math.min(1.25, (0.94 * roomX) / width, (0.94 * roomY) / height);
  look((roomX - width * scale) / 2, (roomY - height * scale) / 2, scale);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(20, Math.max(0.005, camera.scale * factor));
  const ratio = scale / camera.scale;
  look(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

function pick(id) {
  picked = id;
  const part = states[index].parts[id];
  canvas.querySelector(".picked")?.classList.remove("picked");
  if (part) byId(id)?.classList.add("picked");
  const { name, mark, props, former } = part ?? { name: "graph", props: states[index].props };
  byId("selected").textContent = mark ? `${name}, ${mark}` : name;
  const [now, before] = [new Map(props), new Map(former ?? props)];
  byId("props").replaceChildren();
  for (const key of new Set([...now.keys(), ...before.keys()])) {
    const value = make("dd", "");
    if (now.get(key) === before.get(key)) {
      value.textContent = now.get(key);
    } else {
      if (before.has(key)) value.append(make("del", before.get(key)));
      if (now.has(key)) value.append(make("ins", now.get(key)));
    }
    byId("props").append(make("dt", key), value);
  }
}

function addHitAreas() {
  for (const line of canvas.querySelectorAll(".edge path")) {
    const wide = line.cloneNode();
    wide.setAttribute("style", "stroke: transparent; stroke-width: 10; stroke-dasharray: none");
    line.after(wide);
  }
}

function notices(state) {
  const lines = [];
  if (state.shown < state.total) {
    lines.push(
      `Partial view: ${count(state.shown)} of ${count(state.total)} vertices.`,
      "The rest of the graph, and any changes there, were not kept.",
    );
  }
  if (dropped) {
    const which = dropped === 1 ? "state was" : `${count(dropped)} states were`;
    lines.push(`The oldest ${which} dropped to save memory.`);
  }
  return lines.join(" ");
}

function go(wanted) {
  if (!states[wanted]) return;
  index = wanted;
  const state = states[index];
  const parsed = new DOMParser().parseFromString(state.svg, "image/svg+xml");
  canvas.replaceChildren(parsed.documentElement);
  addHitAreas();
  byId("title").textContent = state.title;
  document.title = state.title ? `${state.title} - Loom` : "Loom";
  byId("states").selectedIndex = index;
  byId("position").textContent = `${index + 1} / ${states.length}`;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === states.length - 1;
  byId("notice").textContent = notices(state);
  byId("legend").replaceChildren();
  for (const mark of ["created", "deleted", "changed"]) {
    const total = Object.values(state.parts).filter((part) => part.mark === mark).length;
    if (total) byId("legend").append(make("span", `${total} ${mark}`, mark));
  }
  pick(picked);
  fit();
}

canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  const target = event.target.closest(".node, .edge");
  drag = { x: event.clientX, y: event.clientY, from: camera, target, moved: false };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!drag) return;
  const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.moved ||= Math.hypot(dx, dy) > 3;
  if (drag.moved) look(drag.from.x + dx, drag.from.y + dy, camera.scale);
};
canvas.onpointerup = () => {
  if (drag && !drag.moved && states.length) pick(drag.target?.id ?? null);
  drag = null;
};
canvas.onpointercancel = () => (drag = null);
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const box = canvas.getBoundingClientRect();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(Math.exp(-pixels / 500), event.clientX - box.left, event.clientY - box.top);
  },
  { passive: false },
);

const keys = {
  ArrowLeft: () => go(index - 1),
  ArrowRight: () => go(index + 1),
  Home: () => go(0),
  End: () => go(states.length - 1),
  "+": () => zoom(1.25),
  "-": () => zoom(0.8),
  0: fit,
};
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
};
byId("previous").onclick = keys.ArrowLeft;
byId("next").onclick = keys.ArrowRight;
byId("fit").onclick = window.onresize = fit;
byId("states").onchange = (event) => go(event.target.selectedIndex);
byId("states").append(...states.map((state) => make("option", state.title)));
byId("steps").hidden = states.length < 2;
if (!states.length) byId("notice").textContent = "No snapshots have been recorded.";
go(0);
