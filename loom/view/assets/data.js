// The page's data, and what is chosen in it.
"use strict";

const byId = (id) => document.getElementById(id);
const { states, dropped } = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");
let stateIndex = 0;
let sceneIndex = 0;
let picked = null;

const count = (number) => number.toLocaleString("en");
const captionOf = (id) => states[stateIndex].parts[id]?.caption ?? `vertex ${id.slice(1)}`;
const isOnPage = (id) => states[stateIndex].scenes.some((scene) => scene.vertices.includes(id));
const drawn = (id, within = canvas) => [...within.querySelectorAll(`[data-part="${id}"]`)];

// Users' text reaches the page through textContent alone; the SVG was cleaned when it was made.
function make(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}
