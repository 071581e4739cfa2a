// The mouse, fingers and the wheel.

const CLICK_SLACK = 3;
const pointers = new Map();
// Where the pointer went down, and on what. Null once that has become a drag or a pinch.
let press = null;

const pointOf = (event) => ({ x: event.clientX, y: event.clientY });
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  const point = pointOf(event);
  pointers.set(event.pointerId, point);
  press = pointers.size === 1 ? { point, target: event.target.closest(".node, .edge") } : null;
  canvas.setPointerCapture(event.pointerId);
};

canvas.onpointermove = (event) => {
  const from = pointers.get(event.pointerId);
  const to = pointOf(event);
  if (!from || (press && distance(press.point, to) <= CLICK_SLACK)) return;
  press = null;
  const other = [...pointers.values()].find((point) => point !== from);
  pointers.set(event.pointerId, to);
  // The middle of two fingers moves half as far as one of them.
  pan((to.x - from.x) / pointers.size, (to.y - from.y) / pointers.size);
  if (other && distance(from, other) && distance(to, other)) {
    const middle = { x: (to.x + other.x) / 2, y: (to.y + other.y) / 2 };
    zoomAt(distance(to, other) / distance(from, other), middle);
  }
};

function release(event) {
  pointers.delete(event.pointerId);
  press = null;
}

canvas.onpointercancel = release;
canvas.onpointerup = (event) => {
  if (press && states.length) {
    const { part = null, side } = press.target?.dataset ?? {};
    pick(part, side === "Before");
  }
  release(event);
};

canvas.ondblclick = () => {
  if (picked?.startsWith("v")) reveal(picked);
};

function onWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
  const pixelsToGrow = event.ctrlKey ? 100 : 500;
  zoomAt(Math.exp(-pixels / pixelsToGrow), pointOf(event));
}
canvas.addEventListener("wheel", onWheel, { passive: false });
