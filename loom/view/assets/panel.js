// The side panel: the facts of what is picked, and the search.

const MOST_LINKS = 50;

function link(id, isBefore) {
  if (id === "vabsent") return make("div", "(absent)", "hint");
  if (id === "vmore") return make("div", "and more", "hint");
  const { parts, command } = states[stateIndex];
  if (!parts[id] && !command) return make("div", `${captionOf(id)} (not on this page)`);
  const button = make("button", captionOf(id), "link");
  if (!isOnPage(id)) button.append(make("span", " (not drawn)", "hint"));
  button.onclick = () => reveal(id, isBefore);
  return button;
}

function links(ids, isBefore = false) {
  const shown = ids.slice(0, MOST_LINKS).map((id) => link(id, isBefore));
  const rest = ids.slice(MOST_LINKS);
  if (!rest.length) return shown;
  const more = make("button", `and ${count(rest.length)} more`, "link");
  more.onclick = () => more.replaceWith(...links(rest, isBefore));
  return [...shown, more];
}

function addRow(key, ...content) {
  const cell = make("dd");
  cell.append(...content);
  byId("props").append(make("dt", key), cell);
}

function addProperty(key, now, before, isOld) {
  const content = (text, isBefore) => {
    if (key !== "(inputs)") return [text];
    const ids = text.split(", ").map((vertex) => `v${vertex}`);
    return links(ids, isBefore);
  };
  const version = (tag, text, isBefore) => {
    const element = make(tag);
    if (text !== undefined) element.append(...content(text, isBefore));
    return element;
  };
  if (now === before) addRow(key, ...content(now, isOld));
  else addRow(key, version("del", before, true), version("ins", now, false));
}

// What changed shows both of its values. All else shows those of the side that was clicked.
function addProperties({ props, former }, showsBoth, isOld) {
  const current = new Map(props);
  const old = new Map(former ?? props);
  const own = isOld ? old : current;
  const [now, before] = showsBoth ? [current, old] : [own, own];
  for (const key of new Set([...now.keys(), ...before.keys()])) {
    addProperty(key, now.get(key), before.get(key), isOld);
  }
}

function addUsers(vertex, isOld) {
  const { parts, shown, total } = states[stateIndex];
  const lacking = isOld ? "created" : "deleted";
  const edges = Object.keys(parts).filter((id) => id.startsWith(`e${vertex}-`));
  const existing = edges.filter((id) => parts[id].mark !== lacking);
  const users = existing.map((id) => `v${id.split("-")[1]}`);
  if (shown >= total) {
    if (users.length) addRow("(users)", ...links(users, isOld));
  } else {
    addRow("(users on this page)", ...(users.length ? links(users, isOld) : ["none"]));
  }
}

// Shows a vertex or an edge, or for null the graph itself.
function pick(id, isBefore = false) {
  picked = id;
  const state = states[stateIndex];
  for (const element of canvas.querySelectorAll(".picked")) element.classList.remove("picked");
  for (const element of drawn(id)) element.classList.add("picked");
  byId("props").replaceChildren();
  if (id === null) {
    byId("selected").textContent = "graph";
    addProperties(state, true, false);
    return;
  }
  const part = state.parts[id];
  const isVertex = id[0] === "v";
  const number = id.slice(1);
  const isOld = isBefore || part?.mark === "deleted";
  const words = [isVertex ? `vertex ${number}` : `edge (${number.replace("-", ", ")})`];
  if (part?.mark) words.push(part.mark);
  if (isBefore && part?.mark !== "deleted") words.push("in Before");
  if (isVertex && !isOnPage(id)) words.push(part ? "not drawn" : "not on this page");
  byId("selected").textContent = words.join(", ");
  if (part) addProperties(part, part.mark === "changed", isOld);
  if (part && isVertex) addUsers(number, isOld);
  if (isVertex && state.command) {
    addRow("(to draw what is around it)", make("code", `${state.command} --around '#${number}'`));
  }
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const { parts } = states[stateIndex];
  const nameRows = (id) => parts[id].props.filter(([key]) => key === "outputs" || key === "_id");
  const texts = (id) => [captionOf(id), ...nameRows(id).map(([, text]) => text)];
  const has = (id) => texts(id).some((text) => text.toLowerCase().includes(wanted));
  const isExact = (id) => captionOf(id).toLowerCase().endsWith(` ${wanted}`);
  const vertices = Object.keys(parts).filter((id) => id[0] === "v");
  const found = wanted ? vertices.filter(has) : [];
  found.sort((a, b) => isExact(b) - isExact(a));
  byId("found").replaceChildren(...links(found));
  if (wanted && !found.length) byId("found").append(make("div", "Not on this page", "hint"));
}
