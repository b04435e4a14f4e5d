// The page's address always holds the whole view, so that a reload, a bookmark or a link brings it back.
const SETTINGS = { method: $("#method"), overlay: $("#strength"), speed: $("#speed"), agent: $("#agent") };
const ADDRESS_PERIOD_MS = 350; // Safari refuses more than 100 changes in 30 seconds
const hasAddress = location.protocol !== "about:"; // a frame in a notebook has none
let addressTimer = null;

function address() {
  const view = Object.entries(SETTINGS).map(([name, control]) => [name, control.value]);
  return `${location.href.split("#")[0]}#${new URLSearchParams([["step", data.start + state.step], ...view])}`;
}

function writeAddress() {
  if (!hasAddress || addressTimer || location.href === address()) return;
  history.replaceState(null, "", address());
  addressTimer = setTimeout(() => {
    addressTimer = null;
    writeAddress();
  }, ADDRESS_PERIOD_MS);
}

// Sets the controls and gives the step. Whatever is missing or unknown gets its default.
function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const [name, control] of Object.entries(SETTINGS)) {
    const value = asked.get(name);
    if (control.options) {
      const options = [...control.options];
      (options.find((option) => option.value === value) ?? options.find((option) => option.defaultSelected) ?? options[0]).selected = true;
    } else {
      control.value = Number.isFinite(parseFloat(value)) ? parseFloat(value) : control.defaultValue;
    }
  }
  return (Number(asked.get("step")) || 0) - data.start;
}

async function copyAddress() {
  try {
    await navigator.clipboard.writeText(address());
    tell($("#link"), "Copied. The link works for anyone who has this file at the same place.");
  } catch {
    prompt("The browser does not let this page copy. Copy the link from here:", address());
  }
}
