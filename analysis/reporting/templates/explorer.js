"use strict";

const $ = (selector, root = document) => root.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const [HEIGHT, WIDTH] = data.screenShape;
const ZOOM = 4;
const SHEET_STEPS = data.sheetColumns ** 2;
const SHEETS_KEPT = 48;
const AXIS = 78;
const COLOURS = ["#6ebeff", "#7ee0b0", "#e3a4ff", "#ffd98a"];
const state = { step: 0, method: data.methods[0][0], timer: null };

const clamp = (x, low, high) => Math.min(high, Math.max(low, x));
const signed = (x, digits) => x.toFixed(digits).replace("-", "−");
const disagrees = (viewer, step) => viewer.best[step] !== data.viewers[0].best[step];
const anyDisagrees = (step) => data.viewers.some((viewer) => disagrees(viewer, step));

// Pictures come in sheets of 8 by 8 steps, decoded when first needed.
const sheets = new Map();

function sheet(url) {
  const loading = sheets.get(url) ?? new Promise((resolve, reject) => {
    const image = Object.assign(new Image(), { onload: () => resolve(image), onerror: reject, src: url });
  });
  sheets.delete(url);
  sheets.set(url, loading);
  if (sheets.size > SHEETS_KEPT) sheets.delete(sheets.keys().next().value);
  return loading;
}

async function tile(urls, step) {
  const index = Math.floor(step / SHEET_STEPS);
  if (urls[index + 1]) sheet(urls[index + 1]);
  const image = await sheet(urls[index]);
  const [width, height] = [image.width / data.sheetColumns, image.height / data.sheetColumns];
  const [row, column] = [Math.floor((step % SHEET_STEPS) / data.sheetColumns), step % data.sheetColumns];
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, -column * width, -row * height);
  return context;
}

function recolour(context, change) {
  const pixels = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const rgba = pixels.data;
  for (let i = 0; i < rgba.length; i += 4) rgba.set(change(rgba[i], rgba[i + 1], rgba[i + 2]), i);
  context.putImageData(pixels, 0, 0);
}

function paint(canvas, source, smooth) {
  const context = canvas.getContext("2d");
  context.imageSmoothingEnabled = smooth;
  context.drawImage(source.canvas, 0, 0, canvas.width, canvas.height);
  return context;
}

// A copy of the screen in which black and white become the two colours of a palette's ramp.
function tinted(screen, [black, white]) {
  const { width, height } = screen.canvas;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(screen.canvas, 0, 0);
  recolour(context, (r, g, b) => {
    const level = (0.299 * r + 0.587 * g + 0.114 * b) / 255;
    return black.map((low, channel) => low + level * (white[channel] - low));
  });
  return context;
}

function paintMap(canvas, plain, salient, map) {
  const context = canvas.getContext("2d");
  if (!map) {
    Object.assign(context, { fillStyle: "#20242d", font: "44px system-ui", textAlign: "center" });
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = "#a0a7b4";
    context.fillText("No map by this method", canvas.width / 2, canvas.height / 2);
    return;
  }
  const strength = $("#strength").valueAsNumber;
  recolour(map, (level) => [0, 0, 0, level * strength]);
  // The map is a stencil for the salient colours, and the plain screen goes behind them.
  for (const [operation, source] of [["copy", map], ["source-in", salient], ["destination-over", plain]]) {
    context.globalCompositeOperation = operation;
    paint(canvas, source, source === map);
  }
  context.globalCompositeOperation = "source-over";
}

async function drawPanels() {
  const { step, method } = state;
  const wanted = (viewer, stream) => viewer.maps[method][stream] && tile(viewer.maps[method][stream], step);
  const [screen, ...maps] = await Promise.all([
    tile(data.screens, step),
    ...data.viewers.flatMap((viewer) => [wanted(viewer, "value"), wanted(viewer, "advantage")]),
  ]);
  if (step !== state.step || method !== state.method) return;
  for (const viewer of data.viewers) paint($(".game", viewer.row), screen, false);
  const [plain, salient] = [data.palette.plain, data.palette.salient].map((ramp) => tinted(screen, ramp));
  data.viewers.forEach((viewer, index) => {
    paintMap($(".value", viewer.row), plain, salient, maps[2 * index]);
    paintMap($(".advantage", viewer.row), plain, salient, maps[2 * index + 1]);
  });
  document.body.dataset.drawn = `${step} ${method}`;
}

function drawNumbers() {
  const { step } = state;
  $("#status").textContent = `step ${data.start + step} · score ${signed(data.scores[step], 0)}`;
  data.viewers.forEach((viewer, index) => {
    const chosen = index ? viewer.best[step] : data.actions[step];
    $("mark", viewer.row).hidden = !disagrees(viewer, step);
    $(".readout", viewer.row).textContent =
      `V(s) = ${signed(viewer.values[step], 2)} · gap ${signed(viewer.gaps[step], 3)} · bars: ${viewer.labels.bars}`;
    // The usual scale widens at a step whose advantages exceed it, so that no bar is cut.
    const longest = Math.max(viewer.longestBar, ...viewer.advantages[step].map(Math.abs));
    [...$(".bars", viewer.row).children].forEach((bar, action) => {
      const advantage = viewer.advantages[step][action];
      const reach = (50 * advantage) / longest;
      bar.classList.toggle("chosen", action === chosen);
      Object.assign($("i", bar).style, { left: `${50 + Math.min(reach, 0)}%`, width: `${Math.abs(reach)}%` });
      $("output", bar).textContent = signed(advantage, 3);
    });
  });
  data.bookmarks.forEach(([marked], index) => $("#bookmarks").children[index].setAttribute("aria-current", marked === step));
}

// The curves are drawn once for each size, and the cursor over them at each step.
const curves = document.createElement("canvas");
const timelineX = (step) => AXIS + (($("#timeline").clientWidth - AXIS - 2) * step) / Math.max(1, data.steps - 1);

function drawCurves() {
  const { clientWidth: width, clientHeight: height } = $("#timeline");
  for (const canvas of [curves, $("#timeline")]) {
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  }
  const context = curves.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "12px system-ui", textBaseline: "middle", lineWidth: 1.3, lineJoin: "round" });
  const ticks = (colourAt) => (top, size) => data.rewards.forEach((_, step) => {
    if (!colourAt(step)) return;
    context.fillStyle = colourAt(step);
    context.fillRect(timelineX(step) - 0.5, top + 2, Math.max(1, timelineX(1) - AXIS), size - 4);
  });
  const lines = (name) => (top, size) => {
    const all = data.viewers.flatMap((viewer) => viewer[name]).sort((a, b) => a - b);
    const y = (value) => top + size - 3 - ((size - 6) * (value - all[0])) / (all.at(-1) - all[0] || 1);
    for (const viewer of data.viewers.toReversed()) {
      context.beginPath();
      viewer[name].forEach((value, step) => context.lineTo(timelineX(step), y(value)));
      context.strokeStyle = viewer.colour;
      context.stroke();
    }
  };
  const lanes = [
    ["V(s)", 3, lines("values")],
    ["Action gap", 2, lines("gaps")],
    ["Reward + −", 1, ticks((step) => ({ 1: "#f0f2f6", "-1": "#ff5a5a" })[Math.sign(data.rewards[step])])],
  ];
  if (data.viewers.length > 1) lanes.push(["Disagree", 1, ticks((step) => anyDisagrees(step) && "#ff8f6b")]);
  const unit = height / lanes.reduce((sum, [, share]) => sum + share, 0);
  let top = 0;
  for (const [label, share, draw] of lanes) {
    const size = share * unit - 3;
    context.fillStyle = "#20242d";
    context.fillRect(AXIS, top, width - AXIS, size);
    context.fillStyle = "#a0a7b4";
    context.fillText(label, 0, top + size / 2);
    draw(top, size);
    top += share * unit;
  }
  drawCursor();
}

function drawCursor() {
  const context = $("#timeline").getContext("2d");
  context.reset();
  if (curves.width) context.drawImage(curves, 0, 0);
  context.fillStyle = "#ffc43c";
  context.fillRect((timelineX(state.step) - 1) * devicePixelRatio, 0, 2 * devicePixelRatio, curves.height);
}

function show(step) {
  state.step = clamp(Math.round(step), 0, data.steps - 1);
  $("#scrub").value = state.step;
  $("#method").value = state.method;
  $("#link").href = `#step=${data.start + state.step}&method=${state.method}`;
  drawNumbers();
  drawCursor();
  drawPanels();
}

function pause() {
  clearInterval(state.timer);
  state.timer = null;
  $("#play").textContent = "Play";
}

function play() {
  pause();
  if (state.step === data.steps - 1) show(0);
  const advance = () => (state.step < data.steps - 1 ? show(state.step + 1) : pause());
  state.timer = setInterval(advance, 1000 / data.stepsPerSecond / $("#speed").value);
  $("#play").textContent = "Pause";
}

const toggle = () => (state.timer ? pause() : play());

function go(step) {
  pause();
  show(step);
}

function goToNext(fits) {
  const later = Array.from(data.rewards, (_, i) => (state.step + 1 + i) % data.steps);
  go(later.find(fits) ?? state.step);
}

function choose(method) {
  if (data.methods.some(([name]) => name === method)) state.method = method;
  show(state.step);
}

function followLink() {
  const asked = new URLSearchParams(location.hash.slice(1));
  go((Number(asked.get("step")) || 0) - data.start);
  choose(asked.get("method"));
}

function buildViewer(viewer, index) {
  const row = $("#viewer").content.firstElementChild.cloneNode(true);
  const { labels } = viewer;
  const sizes = viewer.advantages.flat().map(Math.abs).sort((a, b) => a - b);
  const longestBar = sizes[Math.floor(0.99 * (sizes.length - 1))] || 1;
  Object.assign(viewer, { row, longestBar, colour: COLOURS[index % COLOURS.length] });
  $(".name", row).textContent = viewer.name;
  $(".name", row).style.color = viewer.colour;
  $(".role", row).textContent = `${index ? "watches the same frames" : "plays"} · ${labels.origin}`;
  const captions = row.querySelectorAll("figcaption");
  captions[1].textContent = labels.value;
  captions[2].textContent = `${labels.advantage} ${data.asked}`;
  for (const canvas of row.querySelectorAll("canvas")) {
    Object.assign(canvas, { width: WIDTH * ZOOM, height: HEIGHT * ZOOM });
  }
  for (const name of data.actionNames) {
    const bar = $("#bar").content.firstElementChild.cloneNode(true);
    $("span", bar).textContent = name;
    $(".bars", row).append(bar);
  }
  $("#viewers").append(row);
}

function build() {
  Object.assign($("#strength"), { max: Math.max(2, data.palette.strength), value: data.palette.strength });
  const style = document.documentElement.style;
  style.setProperty("--rows", data.viewers.length);
  style.setProperty("--aspect", HEIGHT / WIDTH);
  style.setProperty("--label", `${0.72 * Math.max(...data.actionNames.map((name) => name.length))}em`);
  style.setProperty("--bar-share", data.actionNames.length > 10 ? "40%" : "100%");
  data.viewers.forEach(buildViewer);
  for (const [name, caption] of data.methods) $("#method").add(new Option(caption, name));
  for (const [step, title] of data.bookmarks) {
    const textContent = `${title} · ${data.start + step}`;
    $("#bookmarks").append(Object.assign(document.createElement("button"), { textContent, onclick: () => go(step) }));
  }
  $("#scrub").max = data.steps - 1;
  $("#disagreement").hidden = data.viewers.length < 2;
}

function listen() {
  const seek = (event) => go((event.offsetX - AXIS) / (timelineX(1) - AXIS));
  $("#play").onclick = toggle;
  $("#back").onclick = () => go(state.step - 1);
  $("#forward").onclick = () => go(state.step + 1);
  $("#disagreement").onclick = () => goToNext(anyDisagrees);
  $("#scrub").oninput = (event) => go(event.target.valueAsNumber);
  $("#strength").oninput = drawPanels;
  $("#speed").onchange = () => state.timer && play();
  $("#method").onchange = (event) => choose(event.target.value);
  $("#timeline").onpointerdown = (event) => {
    event.target.setPointerCapture(event.pointerId);
    seek(event);
  };
  $("#timeline").onpointermove = (event) => event.buttons && seek(event);
  // A clicked control lets go of the keys, so that Space still plays.
  onclick = (event) => event.detail && event.target.closest("button, a, input")?.blur();
  onhashchange = followLink;
  new ResizeObserver(drawCurves).observe($("#timeline"));
  onkeydown = (event) => {
    const stride = event.shiftKey ? data.stepsPerSecond : 1;
    const next = data.methods.findIndex(([name]) => name === state.method) + 1;
    const act = {
      " ": toggle,
      arrowleft: () => go(state.step - stride),
      arrowright: () => go(state.step + stride),
      home: () => go(0),
      end: () => go(data.steps - 1),
      m: () => choose(data.methods[next % data.methods.length][0]),
      b: () => goToNext((step) => data.bookmarks.some(([marked]) => marked === step)),
      d: () => goToNext(anyDisagrees),
    }[event.key.toLowerCase()];
    const ownKey = event.key === " " ? event.target.matches("button, select") : event.key.length > 1 && event.target.id === "strength";
    if (!act || ownKey || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
}

build();
listen();
followLink();
