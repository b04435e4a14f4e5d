// The timeline, which is also the slider. Each step has an equal share of its width.
const DIGITS = { value: 2, gap: 3, "logit-gap": 2, stakes: 2, reward: 0 };
const DRAG_PIXELS = 10;
const track = $("#track");
let pointedStep = null;

const placeOf = (step) => `${(100 * (step + 0.5)) / data.steps}%`;
const brief = (x) => String(Number(x.toPrecision(Math.abs(x) < 1 ? 2 : 3))).replace("-", "−");

function stepAt(event) {
  const { left, width } = track.getBoundingClientRect();
  return clamp(Math.floor(((event.clientX - left) / width) * data.steps), 0, LAST);
}

function buildTimeline() {
  track.style.setProperty("--rows", data.rows.length + 1);
  data.rows.forEach(({ kind, low, high, lines }) => {
    const lane = $(`.lane.${kind}-row`);
    const y = (value) => ((high - value) / (high - low || 1) + (high === low)).toFixed(3);
    $("svg", lane).setAttribute("viewBox", `0 0 ${data.steps} 1`);
    const least = Math.max(1, data.steps / 600); // so that a single mark shows in a long clip
    lines.forEach(({ viewer, points }, index) => {
      const mark = (value, step) => (value ? `M${step} ${y(0)}V${y(value)}h${least}V${y(0)}z` : "");
      const joint = (value, step) => `${step ? "L" : "M"}${step + 0.5} ${y(value)}`;
      $$("path", lane)[index].setAttribute("d", points.map(viewer === null ? mark : joint).join(""));
    });
    $$(".ends i", lane).forEach((end, index) => {
      end.textContent = brief([high, low][index]);
    });
  });
  new ResizeObserver(drawAxis).observe(track);
}

function drawAxis() {
  const rough = Math.max(1, data.steps / Math.max(2, track.clientWidth / 50));
  const power = 10 ** Math.floor(Math.log10(rough));
  const spacing = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let at = Math.ceil(data.start / spacing) * spacing; at <= data.start + LAST; at += spacing) {
    ticks.push(element("span", { textContent: format(at), style: `left: ${placeOf(at - data.start)}` }));
  }
  $("#axis").replaceChildren(...ticks);
}

// The readout is of the step under the mouse, or else of the step shown.
function drawReadout() {
  const step = pointedStep ?? state.step;
  $("#cursor").style.left = placeOf(state.step);
  Object.assign($("#pointed"), { hidden: pointedStep === null, style: `left: ${placeOf(step)}` });
  track.setAttribute("aria-valuenow", data.start + state.step);
  $("#step").textContent = format(data.start + step);
  for (const { kind, lines } of data.rows) {
    const readings = lines.map(({ viewer, points }) => element("span", {
      textContent: kind === "disagree" ? (points[step] ? "yes" : "no") : format(points[step], DIGITS[kind]),
      className: viewer === null ? "shown" : `agent-${viewer % 4} ${lines.length === 1 || viewer === $("#agent").selectedIndex ? "shown" : ""}`,
    }));
    $(`.label.${kind}-row output`).replaceChildren(...readings);
  }
}

// A mouse seeks as it is pressed. A finger seeks by a tap or a sideways drag, so that scrolling never does.
function listenToTimeline(seek) {
  let press = null;
  const point = (step) => {
    pointedStep = step;
    drawReadout();
  };
  track.onpointerdown = (event) => {
    if (event.button) return;
    press = { x: event.clientX, y: event.clientY, seeking: event.pointerType === "mouse", moved: false };
    track.setPointerCapture(event.pointerId);
    pointedStep = null;
    if (press.seeking) seek(stepAt(event));
  };
  track.onpointermove = (event) => {
    if (!press) return event.pointerType === "mouse" && point(stepAt(event));
    const [across, down] = [Math.abs(event.clientX - press.x), Math.abs(event.clientY - press.y)];
    if (!press.moved && Math.max(across, down) > DRAG_PIXELS) {
      press.moved = true;
      press.seeking ||= across > 2 * down;
    }
    if (press.seeking) seek(stepAt(event));
  };
  track.onpointerup = (event) => {
    if (press && !press.moved) seek(stepAt(event));
    press = null;
  };
  track.onpointercancel = () => {
    press = null;
  };
  track.onpointerleave = () => point(null);
}
