if (!window.ciExplorerIsReady) {
  window.ciExplorerIsReady = true;

  // One history entry for each thing that the visitor does. Streamlit adds one for the new page
  // and another each time that the query is written, so Back would stop at half-made addresses.
  let hasActed = false;
  for (const kind of ["pointerdown", "click", "keydown", "change", "drop"]) {
    addEventListener(kind, () => (hasActed = true), true);
  }
  addEventListener("popstate", () => (hasActed = false), true);
  const toTop = () => document.querySelector("[data-testid=stMain]").scrollTo(0, 0);
  // A step that Spend opens is another page to its reader, who starts at its top.
  const hasStep = (address) => new URL(address, location.href).searchParams.has("step");
  const pushState = history.pushState.bind(history);
  history.pushState = (...entry) => {
    if (location.pathname.endsWith("/spend") && hasStep(entry[2]) !== hasStep(location.href)) toTop();
    if (hasActed) pushState(...entry);
    else history.replaceState(...entry);
    hasActed = false;
  };

  // A message stands at the top, which may be far from the button that it answers.
  addEventListener("animationstart", (event) => event.animationName === "told" && toTop());

  // The second click of a double click would land on whichever button has moved under the pointer.
  const BUTTONS = ".stButton button, .stFormSubmitButton button";
  const ignoreRepeat = (event) => {
    if (event.detail > 1 && event.target.closest(BUTTONS)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  };
  addEventListener("click", ignoreRepeat, true);

  // A button holds the answer of the run that drew it, and a click also sends a value that was typed
  // without Enter. So a click that takes the answer waits for the new page, and goes to its button.
  let isTyped = false;
  const isRunning = () => !document.querySelector("[data-test-script-state=notRunning]");
  const until = async (isSo, mostMs) => {
    const end = performance.now() + mostMs;
    while (!isSo() && performance.now() < end) await new Promise((go) => setTimeout(go, 10));
  };
  addEventListener("input", () => (isTyped = true), true);
  new MutationObserver(() => (isTyped &&= !isRunning() || document.activeElement.matches("input")))
    .observe(document.body, { subtree: true, attributeFilter: ["data-test-script-state"] });
  const TAKING = "button[data-copy], .stDownloadButton button, .st-key-add-to-scenario button";
  const nameOf = (button) =>
    button.dataset.name ?? button.closest(".stElementContainer").className.match(/st-key-\S+/)?.[0];
  const waitForPage = async (event) => {
    const button = event.target.closest(TAKING);
    if (!button || !event.isTrusted || !(isTyped || isRunning())) return;
    event.stopImmediatePropagation();
    const name = nameOf(button);
    await until(isRunning, 600);
    await until(() => !isRunning(), Infinity);
    await until(() => false, 100); // for the new buttons to be drawn
    isTyped = false;
    [...document.querySelectorAll(TAKING)].find((each) => nameOf(each) === name)?.click();
  };
  addEventListener("click", waitForPage, true);

  const copy = async (text) => {
    if (navigator.clipboard) return navigator.clipboard.writeText(text);
    // A page served over plain HTTP has no clipboard object.
    const box = document.body.appendChild(document.createElement("textarea"));
    box.value = text;
    box.select();
    const isCopied = document.execCommand("copy");
    box.remove();
    if (!isCopied) throw new Error("The browser refused.");
  };
  addEventListener("click", async (event) => {
    const button = event.target.closest("button[data-copy]");
    if (!button) return;
    button.dataset.said = await copy(decodeURIComponent(button.dataset.copy)).then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => delete button.dataset.said, 2000);
  });
}
