if (!window.ciExplorerIsReady) {
  window.ciExplorerIsReady = true;

  // One history entry for each thing that the visitor does. Streamlit adds one for the new page
  // and another each time that the query is written, so Back would stop at half-made addresses.
  let hasActed = false;
  for (const kind of ["pointerdown", "click", "keydown", "change", "drop"]) {
    addEventListener(kind, () => (hasActed = true), true);
  }
  addEventListener("popstate", () => (hasActed = false), true);
  const pushState = history.pushState.bind(history);
  history.pushState = (...entry) => {
    if (hasActed) pushState(...entry);
    else history.replaceState(...entry);
    hasActed = false;
  };

  // The second click of a double click would land on whichever button has moved under the pointer.
  const BUTTONS = ".stButton button, .stFormSubmitButton button";
  const ignoreRepeat = (event) => {
    if (event.detail > 1 && event.target.closest(BUTTONS)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", ignoreRepeat, true);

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
