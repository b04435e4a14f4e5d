// One box explains whatever has a data-tip, on hover, focus or tap. It floats, so that nothing moves.
function tell(anchor, text) {
  const tip = Object.assign($("#tip"), { textContent: text, hidden: !text });
  if (!text) return;
  const { left, top, bottom } = anchor.getBoundingClientRect();
  const fitsBelow = bottom + tip.offsetHeight + 12 < innerHeight;
  tip.style.left = `${clamp(left, 8, document.documentElement.clientWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${fitsBelow ? bottom + 6 : Math.max(0, top - tip.offsetHeight - 6)}px`;
}

function listenForTips() {
  const explain = (target) => {
    const anchor = target.closest?.("[data-tip]");
    tell(anchor, anchor?.dataset.tip);
  };
  addEventListener("pointerover", (event) => event.pointerType === "mouse" && explain(event.target));
  addEventListener("pointerdown", (event) => event.pointerType !== "mouse" && explain(event.target));
  addEventListener("focusin", (event) => explain(event.target));
  addEventListener("focusout", () => tell());
  addEventListener("keydown", (event) => event.key === "Escape" && tell());
  // Focus may scroll the page, and then its tip has to follow.
  addEventListener("scroll", () => $("#tip").hidden || explain(document.activeElement));
}
