// Playing, the buttons and the keys.
const everyStep = [...Array(data.steps).keys()];
const disagreeing = everyStep.filter((step) => data.disagreements.some((steps) => steps[step]));
const moments = $$("#bookmarks button").map((button) => Number(button.dataset.step));

function show(step = state.step) {
  state.step = clamp(Math.round(step), 0, LAST);
  const [place, count] = [disagreeing.indexOf(state.step) + 1, disagreeing.length];
  $("#count .term").textContent = place ? `Disagreement ${place} of ${count}` : `${count} disagreement${count === 1 ? "" : "s"}`;
  $("#about-method").dataset.tip = chosenMethod().dataset.about;
  $$("#bookmarks button").forEach((button, index) => button.setAttribute("aria-current", moments[index] === state.step));
  drawNumbers();
  drawReadout();
  drawPanels();
  writeAddress();
}

function pause() {
  clearInterval(state.timer);
  state.timer = null;
  $("#play").textContent = "Play";
}

function play() {
  pause();
  if (state.step === LAST) show(0);
  const advance = () => (state.step < LAST ? show(state.step + 1) : pause());
  state.timer = setInterval(advance, 1000 / data.stepsPerSecond / $("#speed").value);
  $("#play").textContent = "Pause";
}

const toggle = () => (state.timer ? pause() : play());

function go(step) {
  pause();
  show(step);
}

// To the nearest of `steps` in that direction, round the clip's ends.
function goAlong(steps, forward) {
  const ordered = forward ? steps : [...steps].reverse();
  go(ordered.find((step) => (forward ? step > state.step : step < state.step)) ?? ordered[0] ?? state.step);
}

function save() {
  pause();
  saveSlide();
}

function pressKey(event) {
  const forward = !event.shiftKey;
  const stride = forward ? 1 : data.stepsPerSecond;
  const act = {
    " ": toggle,
    arrowleft: () => go(state.step - stride),
    arrowright: () => go(state.step + stride),
    home: () => go(0),
    end: () => go(LAST),
    b: () => goAlong(moments, forward),
    d: () => goAlong(disagreeing, forward),
    s: save,
    m: () => {
      const methods = $("#method");
      methods.selectedIndex = (methods.selectedIndex + (forward ? 1 : methods.length - 1)) % methods.length;
      show();
    },
  }[event.key.toLowerCase()];
  // Someone who tabs to a control keeps the keys that work it.
  const ownKey = event.key === " " ? event.target.matches("button, summary") : event.key.length > 1 && event.target.matches("input");
  if (!act || ownKey || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  pointedStep = null;
  act();
}

function listen() {
  $("#play").onclick = toggle;
  $("#back").onclick = () => go(state.step - 1);
  $("#forward").onclick = () => go(state.step + 1);
  $("#previous").onclick = () => goAlong(disagreeing, false);
  $("#next").onclick = () => goAlong(disagreeing, true);
  $("#save").onclick = save;
  $("#link").onclick = copyAddress;
  $$("#bookmarks button").forEach((button, index) => button.addEventListener("click", () => go(moments[index])));
  for (const control of Object.values(SETTINGS)) control.oninput = () => show();
  $("#speed").onchange = () => state.timer && play();
  // A control that the mouse or a finger has worked lets go of the keys, so that Space still plays.
  let pointing = false;
  addEventListener("pointerdown", () => (pointing = true));
  addEventListener("keydown", () => (pointing = false), true);
  addEventListener("click", (event) => pointing && event.target.closest("button, input, summary")?.blur());
  addEventListener("change", (event) => pointing && event.target.blur());
  addEventListener("keydown", pressKey);
  addEventListener("hashchange", () => go(readAddress()));
  listenToTimeline(go);
  listenForTips();
}

$("#link").hidden = !hasAddress;
$("#previous").disabled = $("#next").disabled = !disagreeing.length;
buildTimeline();
listen();
go(readAddress());
