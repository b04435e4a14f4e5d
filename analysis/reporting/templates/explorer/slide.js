// The moment as a labelled picture. It is 16:9, and grows taller for more than two agents.
const SLIDE = { width: 1920, margin: 60, header: 130, footer: 100, rows: 850, labels: 110, gap: 18 };

function drawSlide() {
  const { step } = state;
  const rowHeight = SLIDE.rows / Math.min(2, data.viewers.length);
  const canvas = element("canvas", { width: SLIDE.width, height: SLIDE.header + rowHeight * data.viewers.length + SLIDE.footer });
  const context = canvas.getContext("2d");
  const box = (colour, ...rectangle) => Object.assign(context, { fillStyle: colour }).fillRect(...rectangle);
  const write = (text, x, y, size, { colour = "#1f2430", bold = false, align = "left", room = SLIDE.width - x - SLIDE.margin } = {}) => {
    Object.assign(context, { font: `${bold ? 600 : 400} ${size}px system-ui, sans-serif`, fillStyle: colour, textAlign: align, textBaseline: "middle" });
    context.fillText(text, x, y, room);
  };
  const muted = "#4b5563";

  box("#fff", 0, 0, canvas.width, canvas.height);
  write(`${data.game}, step ${format(data.start + step)}`, SLIDE.margin, 75, 56, { bold: true });
  write(`Score ${format(data.scores[step])}`, SLIDE.width - SLIDE.margin, 75, 36, { colour: muted, align: "right", room: 400 });
  data.viewers.forEach((viewer, index) => {
    const { section } = viewer;
    const aspect = $("canvas", section).height / $("canvas", section).width;
    const width = Math.min(420, (rowHeight - SLIDE.labels - SLIDE.gap) / aspect);
    const height = width * aspect;
    const top = SLIDE.header + index * rowHeight + (rowHeight - height + SLIDE.labels) / 2 - SLIDE.gap / 2;
    const role = index ? "watches the same frames" : "plays";
    const colour = getComputedStyle(section).getPropertyValue("--agent");
    write(`${viewer.name} ${role}${viewer.labels.derived ? ` (${viewer.labels.origin})` : ""}`, SLIDE.margin, top - 92, 32, { colour, bold: true });
    $$("figure", section).forEach((figure, place) => {
      const x = SLIDE.margin + place * (width + SLIDE.gap);
      write($("b", figure).textContent, x, top - 50, 26, { bold: true, room: width });
      if (place) write($("figcaption > span", figure).textContent, x, top - 20, 22, { colour: muted, room: width });
      context.drawImage($("canvas", figure), x, top, width, height);
    });

    const left = SLIDE.margin + 3 * (width + SLIDE.gap) + 12;
    const all = bars(viewer, step);
    const columns = height / all.length < 24 ? 2 : 1;
    const perColumn = Math.ceil(all.length / columns);
    const [pitch, span] = [Math.min(52, height / perColumn), (SLIDE.width - SLIDE.margin - left) / columns];
    const size = Math.min(columns > 1 ? 18 : 22, pitch - 6);
    const nameWidth = size * (0.7 * Math.max(...all.map(({ name }) => name.length)) + 1.5);
    const reach = span - nameWidth - 4.4 * size;
    write(`V = ${format(viewer.values[step], 2)}`, left, top - 50, 26, { bold: true });
    write(viewer.labels.has_q ? "Each action's advantage" : "Each action's logit", left, top - 20, 22, { colour: muted });
    all.forEach((bar, action) => {
      const x = left + span * Math.floor(action / perColumn) + nameWidth;
      const y = top + pitch * ((action % perColumn) + 0.5);
      const style = { colour: bar.best ? "#1f2430" : muted, bold: bar.best, align: "right" };
      write((bar.played ? "► " : "") + bar.name, x - 8, y, size, { ...style, room: nameWidth - 8 });
      box("#f1f3f6", x, y - 0.38 * pitch, reach, 0.76 * pitch);
      box(bar.best ? "#f5b800" : "#8a93a3", x + bar.left * reach, y - 0.32 * pitch, bar.width * reach, 0.64 * pitch);
      box(muted, x + reach / 2 - 1, y - 0.38 * pitch, 2, 0.76 * pitch);
      write(bar.text, x + reach + 4.2 * size, y, size, { ...style, room: 4 * size });
    });
  });
  const legend = `${data.palette.colour_name}: the pixels that each output depends on (${chosenMethod().text}). Yellow bar: the best action. ►: the action played.`;
  write(legend, SLIDE.margin, canvas.height - SLIDE.footer / 2, 28, { colour: muted });
  return canvas;
}

async function saveSlide() {
  await drawPanels();
  const download = `${data.fileName}-step-${data.start + state.step}-${$("#method").value}.png`;
  drawSlide().toBlob((picture) => element("a", { download, href: URL.createObjectURL(picture) }).click());
}
