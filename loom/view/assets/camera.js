// What is in sight. Each picture has a pane of its own, so Before and After can both show their
// change however wide they are. The panes share one scale and move together.

const READABLE_SCALE = 0.7;
const LARGEST_FITTED_SCALE = 1.25;
const SMALLEST_SCALE = 0.005;
const LARGEST_SCALE = 20;
const MARGIN = 12;
const AXES = [
  { start: "x", size: "width" },
  { start: "y", size: "height" },
];

// A pane's centre is the point of its picture that is in its middle, in pixels at scale 1.
let panes = [];
let scale = 1;
let hasUserMoved = false;

function setPanes(elements) {
  panes = elements.map((element) => ({
    element,
    picture: element.firstChild,
    centre: { x: 0, y: 0 },
  }));
  redraw();
}

function redraw() {
  for (const { picture, centre } of panes) {
    picture.style.transform = `scale(${scale}) translate(${-centre.x}px, ${-centre.y}px)`;
  }
}

// Moves the pictures by so many pixels of the screen.
function pan(x, y) {
  for (const { centre } of panes) {
    centre.x -= x / scale;
    centre.y -= y / scale;
  }
  hasUserMoved = true;
  redraw();
}

// What is at `offset` from the middle of a pane stays there.
function zoom(factor, offset = { x: 0, y: 0 }) {
  const former = scale;
  scale = Math.min(LARGEST_SCALE, Math.max(SMALLEST_SCALE, scale * factor));
  const growth = scale / former - 1;
  pan(-offset.x * growth, -offset.y * growth);
}

function zoomAt(factor, point) {
  const boxes = panes.map((pane) => pane.element.getBoundingClientRect());
  const box = boxes.find((own) => point.x <= own.right && point.y <= own.bottom) ?? boxes.at(-1);
  if (!box) return;
  zoom(factor, { x: point.x - box.x - box.width / 2, y: point.y - box.y - box.height / 2 });
}

// The box around these elements of a pane, in its picture's pixels.
function boxOf(pane, elements) {
  const origin = pane.picture.getBoundingClientRect();
  const boxes = elements.map((element) => element.getBoundingClientRect());
  const around = {};
  for (const { start, size } of AXES) {
    const first = Math.min(...boxes.map((box) => box[start]));
    const last = Math.max(...boxes.map((box) => box[start] + box[size]));
    around[start] = (first - origin[start]) / scale;
    around[size] = (last - first) / scale;
  }
  return around;
}

function roomIn(pane) {
  const { width, height } = pane.element.getBoundingClientRect();
  return { width: Math.max(1, width - 2 * MARGIN), height: Math.max(1, height - 2 * MARGIN) };
}

const wholePicture = (pane) => [pane.picture];

// What a pane is there to show: its change, or else its place.
function subject(pane) {
  const marked = ":is(.created, .deleted, .changed):not(.faint)";
  const choices = [`.node${marked}`, `.edge${marked}`, ".node:not(.faint)", "svg"];
  const found = choices.map((selector) => [...pane.element.querySelectorAll(selector)]);
  return found.find((elements) => elements.length);
}

// The scale at which each pane holds the elements that `wanted` gives for it.
function scaleToFit(wanted) {
  const scales = panes.flatMap((pane) => {
    const room = roomIn(pane);
    const box = boxOf(pane, wanted(pane));
    return AXES.map(({ size }) => room[size] / box[size]);
  });
  return Math.min(...scales);
}

// Puts the panes side by side, or one above the other if what is wanted is larger that way.
function arrange(wanted) {
  canvas.classList.remove("stacked");
  const sideBySide = scaleToFit(wanted);
  canvas.classList.add("stacked");
  canvas.classList.toggle("stacked", scaleToFit(wanted) > sideBySide);
}

// Centres the elements, or the first if they do not fit, but wastes no room beyond the picture.
function centreOn(pane, elements) {
  const whole = boxOf(pane, wholePicture(pane));
  const all = boxOf(pane, elements);
  const first = boxOf(pane, elements.slice(0, 1));
  for (const { start, size } of AXES) {
    const room = roomIn(pane)[size] / scale;
    let middle = all[start] + all[size] / 2;
    if (all[size] > room) {
      middle = keptInside(first[start] + first[size] / 2, all[start], all[size], room);
    }
    pane.centre[start] = keptInside(middle, 0, whole[size], room);
  }
  redraw();
}

// The nearest middle for a window of length `room` that stays within a span, or else holds it.
function keptInside(middle, start, length, room) {
  if (length <= room) return start + length / 2;
  return Math.min(start + length - room / 2, Math.max(start + room / 2, middle));
}

function setScale(wanted) {
  scale = wanted;
  redraw();
}

function fit() {
  arrange(wholePicture);
  setScale(Math.min(LARGEST_FITTED_SCALE, scaleToFit(wholePicture)));
  for (const pane of panes) centreOn(pane, wholePicture(pane));
  hasUserMoved = true;
}

// Shows all, if it can then be read. Otherwise shows each pane's subject at a readable size.
function frame() {
  fit();
  if (scale < READABLE_SCALE) {
    if (scaleToFit(subject) < READABLE_SCALE) arrange(subject);
    setScale(READABLE_SCALE);
    for (const pane of panes) centreOn(pane, subject(pane));
  }
  hasUserMoved = false;
}

// Keeps the scale. A pane that lacks the vertex shows its subject.
function bringIntoSight(id) {
  for (const pane of panes) {
    const own = drawn(id, pane.element);
    centreOn(pane, own.length ? own : subject(pane));
  }
  hasUserMoved = true;
}
