// Each agent's three pictures and its bars. Pictures come in sheets of steps, decoded when first needed.
const SHEET_STEPS = data.sheetColumns ** 2;
const SHEETS_KEPT = Math.max(48, 6 * data.viewers.length);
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

const scratch = (width, height) => new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });

async function tile(urls, step) {
  const index = Math.floor(step / SHEET_STEPS);
  if (urls[index + 1]) sheet(urls[index + 1]);
  const image = await sheet(urls[index]);
  const [width, height] = [image.width / data.sheetColumns, image.height / data.sheetColumns];
  const [row, column] = [Math.floor((step % SHEET_STEPS) / data.sheetColumns), step % data.sheetColumns];
  const context = scratch(width, height);
  context.drawImage(image, -column * width, -row * height);
  return context;
}

// A copy in which the channels from `first` on run from `black` to `white` with the source's brightness.
function ramped(source, [black, white], first = 0) {
  const { width, height } = source.canvas;
  const pixels = source.getImageData(0, 0, width, height);
  const rgba = pixels.data;
  for (let i = 0; i < rgba.length; i += 4) {
    const level = (0.299 * rgba[i] + 0.587 * rgba[i + 1] + 0.114 * rgba[i + 2]) / 255;
    for (let c = 0; c < black.length; c++) rgba[i + first + c] = black[c] + level * (white[c] - black[c]);
  }
  const copy = scratch(width, height);
  copy.putImageData(pixels, 0, 0);
  return copy;
}

function paint(canvas, source, { smooth = false, operation = "copy" } = {}) {
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: smooth, globalCompositeOperation: operation });
  context.drawImage(source.canvas, 0, 0, canvas.width, canvas.height);
}

function paintMap(canvas, plain, salient, map) {
  if (!map) {
    const context = canvas.getContext("2d");
    Object.assign(context, { globalCompositeOperation: "source-over", fillStyle: "#f1f3f6", font: "64px system-ui", textAlign: "center" });
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = "#4b5563";
    ["This method has", "no value map"].forEach((line, row) => context.fillText(line, canvas.width / 2, canvas.height / 2 + 80 * row));
    return;
  }
  // The map is a stencil for the salient colours, and the plain screen goes behind them.
  paint(canvas, ramped(map, [[0], [255 * $("#strength").valueAsNumber]], 3), { smooth: true });
  paint(canvas, salient, { operation: "source-in" });
  paint(canvas, plain, { operation: "destination-over" });
}

async function drawPanels() {
  const [step, method] = [state.step, $("#method").value];
  const wanted = (viewer, stream) => viewer.maps[method][stream] && tile(viewer.maps[method][stream], step);
  const [screen, ...maps] = await Promise.all([
    tile(data.screens, step),
    ...data.viewers.flatMap((viewer) => [wanted(viewer, "value"), wanted(viewer, "advantage")]),
  ]);
  if (step !== state.step || method !== $("#method").value) return;
  const [plain, salient] = [data.palette.plain, data.palette.salient].map((ramp) => ramped(screen, ramp));
  data.viewers.forEach(({ section }, index) => {
    paint($(".game", section), screen);
    paintMap($(".value", section), plain, salient, maps[2 * index]);
    paintMap($(".advantage", section), plain, salient, maps[2 * index + 1]);
  });
  document.body.dataset.drawn = `${step} ${method}`;
}

// Each bar runs from `left` over `width`, as shares of its box. The usual scale widens at a step
// whose advantages exceed it, so that no bar is cut.
function bars(viewer, step) {
  const longest = Math.max(viewer.usualBar, ...viewer.advantages[step].map(Math.abs));
  return viewer.advantages[step].map((advantage, action) => ({
    name: data.actionNames[action],
    text: format(advantage, 3),
    left: 0.5 + Math.min(advantage, 0) / longest / 2,
    width: Math.abs(advantage) / longest / 2,
    best: action === viewer.best[step],
    played: action === data.actions[step],
  }));
}

function drawNumbers() {
  const { step } = state;
  data.viewers.forEach((viewer, index) => {
    const { section } = viewer;
    section.classList.toggle("shown", index === $("#agent").selectedIndex);
    section.classList.toggle("disagrees", data.disagreements.some((steps, other) => steps[step] && (!index || other === index)));
    $(".game-note", section).textContent = `score ${format(data.scores[step])}`;
    $(".advantage-note", section).textContent = chosenMethod().dataset.explains;
    $(".readout output", section).textContent = format(viewer.values[step], 2);
    bars(viewer, step).forEach(({ text, left, width, best, played }, action) => {
      const bar = $(".bars", section).children[action];
      bar.classList.toggle("best", best);
      bar.classList.toggle("played", played);
      Object.assign($("i", bar).style, { left: `${100 * left}%`, width: `${100 * width}%` });
      $("output", bar).textContent = text;
    });
  });
}
