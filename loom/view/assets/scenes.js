// Going from state to state, and from scene to scene.

function figure([side, svg], scene) {
  const element = make("figure");
  if (side) element.append(make("figcaption", side));
  const pane = element.appendChild(make("div", "", "pane"));
  pane.append(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
  const focus = new Set(scene.focus);
  for (const part of pane.querySelectorAll(".node, .edge")) {
    part.dataset.part = part.id;
    const ends = part.id.slice(1).split("-");
    if (!ends.some((vertex) => focus.has(`v${vertex}`))) part.classList.add("faint");
    if (scene.highlighted && focus.has(part.id)) part.classList.add("matched");
    part.dataset.side = side;
    if (side === "Before") part.id = `before-${part.id}`;
  }
  for (const line of pane.querySelectorAll(".edge path")) {
    const hitArea = line.cloneNode();
    hitArea.setAttribute("style", "stroke: transparent; stroke-width: 10; stroke-dasharray: none");
    line.after(hitArea);
  }
  return element;
}

function drawScene(wanted) {
  const { scenes } = states[stateIndex];
  const scene = scenes[wanted];
  sceneIndex = wanted;
  canvas.replaceChildren(...scene.pictures.map((picture) => figure(picture, scene)));
  setPanes([...canvas.querySelectorAll(".pane")]);
  byId("scenes").selectedIndex = wanted;
  byId("scene-position").textContent = `${wanted + 1} / ${scenes.length}`;
  byId("previous-scene").disabled = wanted === 0;
  byId("next-scene").disabled = wanted === scenes.length - 1;
}

function showScene(wanted) {
  if (!states[stateIndex].scenes[wanted]) return;
  drawScene(wanted);
  pick(drawn(picked).length ? picked : null);
  frame();
}

// Goes to a vertex, at the same zoom. Of one that no scene draws, the panel alone tells.
function reveal(id, isBefore = false) {
  const { scenes } = states[stateIndex];
  const order = [sceneIndex, ...scenes.keys()];
  const having = (list) => order.find((number) => scenes[number][list].includes(id));
  const wanted = having("focus") ?? having("vertices");
  if (wanted !== undefined) {
    if (wanted !== sceneIndex) drawScene(wanted);
    bringIntoSight(id);
  }
  pick(id, isBefore);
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

function showLegend(state) {
  byId("legend").replaceChildren();
  for (const mark of ["created", "deleted", "changed"]) {
    const marked = Object.entries(state.parts).filter(([, part]) => part.mark === mark);
    const vertices = marked.filter(([id]) => id[0] === "v").length;
    const text = vertices ? `${count(vertices)} ${mark}` : `edges ${mark}`;
    if (marked.length) byId("legend").append(make("span", text, mark));
  }
}

function showState(wanted) {
  const state = states[wanted];
  if (!state) return;
  const former = states[stateIndex];
  const place = former.scenes[sceneIndex].heading;
  // In another graph, the same ID is another vertex.
  if (state.command !== former.command) picked = null;
  stateIndex = wanted;
  byId("title").textContent = state.title;
  document.title = state.title ? `${state.title} - Loom` : "Loom";
  byId("states").selectedIndex = wanted;
  byId("position").textContent = `${wanted + 1} / ${states.length}`;
  byId("previous").disabled = wanted === 0;
  byId("next").disabled = wanted === states.length - 1;
  byId("notice").textContent = notices(state);
  showLegend(state);
  byId("scenes").replaceChildren(...state.scenes.map((scene) => make("option", scene.heading)));
  byId("places").hidden = state.scenes.length < 2;
  const samePlace = state.scenes.findIndex((scene) => scene.heading === place);
  showScene(Math.max(0, samePlace));
  search();
}
