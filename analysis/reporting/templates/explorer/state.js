// The recording, the view of it, and what all parts of the page share.
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const data = JSON.parse($("#data").textContent);
const LAST = data.steps - 1;
// The rest of the view is held by its controls: method, overlay, speed and agent.
const state = { step: 0, timer: null };

const clamp = (x, low, high) => Math.min(high, Math.max(low, x));
const format = (x, digits = 0) =>
  x?.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" }).replace("-", "−") ?? "–";
const chosenMethod = () => $("#method").selectedOptions[0];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

data.viewers.forEach((viewer, index) => {
  viewer.section = $$(".viewer")[index];
});
