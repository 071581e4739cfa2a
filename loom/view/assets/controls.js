// The keys, buttons and lists. This file comes last, and starts the page.

const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

const stepKeys = {
  ArrowLeft: () => showState(stateIndex - 1),
  ArrowRight: () => showState(stateIndex + 1),
  ArrowUp: () => showScene(sceneIndex - 1),
  ArrowDown: () => showScene(sceneIndex + 1),
  Home: () => showState(0),
  End: () => showState(states.length - 1),
};
const panKeys = {
  ArrowLeft: () => pan(PAN_STEP, 0),
  ArrowRight: () => pan(-PAN_STEP, 0),
  ArrowUp: () => pan(0, PAN_STEP),
  ArrowDown: () => pan(0, -PAN_STEP),
};
const characterKeys = {
  "+": () => zoom(ZOOM_STEP),
  "=": () => zoom(ZOOM_STEP),
  "-": () => zoom(1 / ZOOM_STEP),
  0: fit,
  "/": () => byId("search").select(),
};

// A list and the search box use all keys themselves, and the panel scrolls with the arrows.
function actionOf({ key, target, shiftKey, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return undefined;
  if (key === "Escape") return () => target.blur();
  if (target.closest("input, select")) return undefined;
  if (key in characterKeys) return characterKeys[key];
  if (target.closest("aside")) return undefined;
  return shiftKey ? panKeys[key] : stepKeys[key];
}

function onKey(event) {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

function onSearchKey(event) {
  if (event.key !== "Enter") return;
  byId("found").querySelector("button")?.click();
  event.target.blur();
}

function start() {
  document.onkeydown = onKey;
  byId("search").onkeydown = onSearchKey;
  byId("search").oninput = search;
  byId("previous").onclick = stepKeys.ArrowLeft;
  byId("next").onclick = stepKeys.ArrowRight;
  byId("previous-scene").onclick = stepKeys.ArrowUp;
  byId("next-scene").onclick = stepKeys.ArrowDown;
  byId("zoom-in").onclick = characterKeys["+"];
  byId("zoom-out").onclick = characterKeys["-"];
  byId("fit").onclick = fit;
  byId("states").onchange = (event) => showState(event.target.selectedIndex);
  byId("scenes").onchange = (event) => showScene(event.target.selectedIndex);
  byId("states").append(...states.map((state) => make("option", state.title)));
  window.onresize = () => {
    if (!hasUserMoved) frame();
  };
  showState(0);
}

byId("steps").hidden = states.length < 2;
if (states.length) {
  start();
} else {
  for (const id of ["places", "zoom", "search"]) byId(id).hidden = true;
  byId("notice").textContent = "No snapshots have been recorded.";
}
