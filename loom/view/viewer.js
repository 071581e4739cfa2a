"use strict";
// Users' text reaches the page through textContent alone; the SVG was cleaned when it was made.
const byId = (id) => document.getElementById(id);
const { states, dropped } = JSON.parse(byId("data").textContent);
const [canvas, sheet] = [byId("canvas"), byId("sheet")];
const count = (number) => number.toLocaleString("en");
const READABLE_SCALE = 0.62;
const MOST_LINKS = 50;
let index = 0;
let sceneIndex = 0;
let picked = null;
let camera = { x: 0, y: 0, scale: 1 };
let drag = null;

function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The camera

function look(x, y, scale) {
  camera = { x, y, scale };
  sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

// Before and after go side by side, or one above the other if they are larger that way.
function fit() {
  const [roomX, roomY] = [canvas.clientWidth, canvas.clientHeight];
  const scaleIf = (isStacked) => {
    sheet.classList.toggle("stacked", isStacked);
    return Math.min(1.25, (0.94 * roomX) / sheet.offsetWidth, (0.94 * roomY) / sheet.offsetHeight);
  };
  const scale = scaleIf(scaleIf(true) > scaleIf(false));
  look((roomX - sheet.offsetWidth * scale) / 2, (roomY - sheet.offsetHeight * scale) / 2, scale);
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.min(20, Math.max(0.005, camera.scale * factor));
  const ratio = scale / camera.scale;
  look(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}

// Fits two pictures, or one that can then be read. Otherwise shows the part that has this vertex.
function frame(id) {
  fit();
  if (camera.scale >= READABLE_SCALE || sheet.children.length > 1) return;
  zoom(READABLE_SCALE / camera.scale);
  const box = drawn(id)[0]?.getBoundingClientRect();
  if (!box) return;
  const [room, all] = [canvas.getBoundingClientRect(), sheet.getBoundingClientRect()];
  const shift = (start, size) => {
    const spare = room[size] - all[size];
    const centred = room[size] / 2 - (box[start] + box[size] / 2 - all[start]);
    return spare > 0 ? spare / 2 : Math.min(16, Math.max(spare - 16, centred));
  };
  look(shift("x", "width"), shift("y", "height"), camera.scale);
}

// The side panel

const drawn = (id) => sheet.querySelectorAll(`[data-part="${id}"]`);
const captionOf = (id) => states[index].parts[id]?.caption ?? `vertex ${id.slice(1)}`;

function link(id) {
  if (id === "vabsent") return make("div", "(absent)", "hint");
  if (id === "vmore") return make("div", "and more", "hint");
  const isDrawn = states[index].scenes.some((scene) => scene.vertices.includes(id));
  if (!isDrawn) return make("div", `${captionOf(id)} (not on this page)`);
  return Object.assign(make("button", captionOf(id), "link"), { onclick: () => reveal(id) });
}

function links(ids) {
  const [shown, rest] = [ids.slice(0, MOST_LINKS).map(link), ids.slice(MOST_LINKS)];
  if (!rest.length) return shown;
  const more = make("button", `and ${count(rest.length)} more`, "link");
  more.onclick = () => more.replaceWith(...links(rest));
  return [...shown, more];
}

function valueCell(key, now, before) {
  const cell = make("dd", "");
  const content = (text) =>
    key === "(inputs)" ? links(text.split(", ").map((vertex) => `v${vertex}`)) : [text];
  if (now === before) {
    cell.append(...content(now));
    return cell;
  }
  for (const [tag, text] of [["del", before], ["ins", now]]) {
    if (text !== undefined) cell.appendChild(make(tag, "")).append(...content(text));
  }
  return cell;
}

function pick(id, isBefore = false) {
  picked = id;
  const { parts, shown, total } = states[index];
  for (const element of sheet.querySelectorAll(".picked")) element.classList.remove("picked");
  for (const element of drawn(id)) element.classList.add("picked");
  const { mark, props, former } = parts[id] ?? states[index];
  const numbers = parts[id] && id.slice(1).replace("-", ", ");
  const name = !numbers ? "graph" : id[0] === "e" ? `edge (${numbers})` : `vertex ${numbers}`;
  byId("selected").textContent = mark ? `${name}, ${mark}` : name;
  // What changed shows both of its values. All else shows those of the side that was clicked.
  const isOld = isBefore || mark === "deleted";
  const sides = mark === "changed" || !numbers ? [false, true] : [isOld, isOld];
  const [now, before] = sides.map((isFormer) => new Map((isFormer && former) || props));
  byId("props").replaceChildren();
  for (const key of new Set([...now.keys(), ...before.keys()])) {
    byId("props").append(make("dt", key), valueCell(key, now.get(key), before.get(key)));
  }
  const exists = (edge) => parts[edge].mark !== (isOld ? "created" : "deleted");
  const edges = Object.keys(parts).filter((edge) => edge.startsWith(`e${numbers}-`) && exists(edge));
  if (edges.length) {
    byId("props").append(make("dt", shown < total ? "(users on this page)" : "(users)"), make("dd", ""));
    byId("props").lastChild.append(...links(edges.map((edge) => `v${edge.split("-")[1]}`)));
  }
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const { parts, scenes } = states[index];
  const nameRows = (id) => parts[id].props.filter(([key]) => key === "outputs" || key === "_id");
  const texts = (id) => [captionOf(id), ...nameRows(id).map((row) => row[1])];
  const has = (id) => texts(id).some((text) => text.toLowerCase().includes(wanted));
  const isExact = (id) => captionOf(id).toLowerCase().endsWith(` ${wanted}`);
  const found = wanted ? [...new Set(scenes.flatMap((scene) => scene.vertices))].filter(has) : [];
  byId("found").replaceChildren(...links(found.sort((a, b) => isExact(b) - isExact(a))));
  if (wanted && !found.length) byId("found").append(make("div", "Not in this state", "hint"));
}

// States and their scenes

function reveal(id) {
  const { scenes } = states[index];
  const order = [sceneIndex, ...scenes.keys()];
  const having = (list) => order.find((number) => scenes[number][list].includes(id));
  showScene(having("focus") ?? having("vertices"));
  pick(id);
  frame(id);
}

function figure([side, svg], scene) {
  const element = make("figure", "");
  if (side) element.append(make("figcaption", side));
  element.append(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
  const focus = new Set(scene.focus);
  for (const part of element.querySelectorAll(".node, .edge")) {
    part.dataset.part = part.id;
    const ends = part.id.slice(1).split("-");
    if (!ends.some((vertex) => focus.has(`v${vertex}`))) part.classList.add("faint");
    if (scene.highlighted && focus.has(part.id)) part.classList.add("matched");
    part.dataset.side = side;
    if (side === "Before") part.id = `before-${part.id}`;
  }
  for (const line of element.querySelectorAll(".edge path")) {
    const hitArea = line.cloneNode();
    hitArea.setAttribute("style", "stroke: transparent; stroke-width: 10; stroke-dasharray: none");
    line.after(hitArea);
  }
  return element;
}

function showScene(wanted) {
  const { scenes } = states[index];
  if (!scenes[wanted]) return;
  const scene = scenes[(sceneIndex = wanted)];
  sheet.replaceChildren(...scene.pictures.map((picture) => figure(picture, scene)));
  byId("scenes").selectedIndex = wanted;
  byId("scene-position").textContent = `${wanted + 1} / ${scenes.length}`;
  byId("previous-scene").disabled = wanted === 0;
  byId("next-scene").disabled = wanted === scenes.length - 1;
  pick(drawn(picked).length ? picked : null);
  frame(scene.focus[0]);
}

function notices(state) {
  const lines = [];
  if (state.shown < state.total) {
    lines.push(`Partial view: ${count(state.shown)} of ${count(state.total)} vertices.`);
  }
  if (state.notice) lines.push(state.notice);
  if (dropped) {
    const which = dropped === 1 ? "state was" : `${count(dropped)} states were`;
    lines.push(`The oldest ${which} dropped to save memory.`);
  }
  return lines.join(" ");
}

function go(wanted) {
  if (!states[wanted]) return;
  const place = states[index].scenes[sceneIndex].heading;
  const state = states[(index = wanted)];
  byId("title").textContent = state.title;
  document.title = state.title ? `${state.title} - Loom` : "Loom";
  byId("states").selectedIndex = index;
  byId("position").textContent = `${index + 1} / ${states.length}`;
  byId("previous").disabled = index === 0;
  byId("next").disabled = index === states.length - 1;
  byId("notice").textContent = notices(state);
  byId("legend").replaceChildren();
  for (const mark of ["created", "deleted", "changed"]) {
    const marked = Object.entries(state.parts).filter(([, part]) => part.mark === mark);
    const vertices = marked.filter(([id]) => id[0] === "v").length;
    const text = vertices ? `${count(vertices)} ${mark}` : `edges ${mark}`;
    if (marked.length) byId("legend").append(make("span", text, mark));
  }
  byId("scenes").replaceChildren(...state.scenes.map((scene) => make("option", scene.heading)));
  byId("places").hidden = state.scenes.length < 2;
  showScene(Math.max(0, state.scenes.findIndex((scene) => scene.heading === place)));
  search();
}

// The mouse and the keys

canvas.ondblclick = () => picked?.startsWith("v") && reveal(picked);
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
  const { part = null, side } = drag?.target?.dataset ?? {};
  if (drag && !drag.moved && states.length) pick(part, side === "Before");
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
  ArrowUp: () => showScene(sceneIndex - 1),
  ArrowDown: () => showScene(sceneIndex + 1),
  Home: () => go(0),
  End: () => go(states.length - 1),
  "+": () => zoom(1.25),
  "-": () => zoom(0.8),
  "/": () => byId("search").select(),
  0: fit,
};
document.onkeydown = (event) => {
  if (event.target === byId("search")) {
    if (event.key === "Enter") byId("found").querySelector("button")?.click();
    if (event.key === "Enter" || event.key === "Escape") event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key] || !states.length) return;
  event.preventDefault();
  keys[event.key]();
};
byId("previous").onclick = keys.ArrowLeft;
byId("next").onclick = keys.ArrowRight;
byId("previous-scene").onclick = keys.ArrowUp;
byId("next-scene").onclick = keys.ArrowDown;
byId("fit").onclick = fit;
window.onresize = () => frame(picked ?? states[index]?.scenes[sceneIndex].focus[0]);
byId("search").oninput = search;
byId("states").onchange = (event) => go(event.target.selectedIndex);
byId("scenes").onchange = (event) => showScene(event.target.selectedIndex);
byId("states").append(...states.map((state) => make("option", state.title)));
byId("steps").hidden = states.length < 2;
byId("places").hidden = byId("search").hidden = !states.length;
if (!states.length) byId("notice").textContent = "No snapshots have been recorded.";
go(0);
