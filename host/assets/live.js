// Keeps a page's `data-live` elements current. They come from the server's own page, so this script
// never turns an agent's text into markup. `web/live.rs` is the other side.

const QUIET_PACE_MS = 2000;
/** After a change. At this pace the default budget keeps twelve pages current at once. */
const BUSY_PACE_MS = 3000;
/** A request that hangs is a lost connection too. */
const TIMEOUT_MS = 8000;

const LABELS = {
  connecting: "Connecting",
  live: "Live · pause",
  paused: "Paused · resume",
  lost: "Connection lost · retrying",
  limited: "Too many open pages · waiting",
};

/** Forms that someone has typed in or sent. */
const touched = new WeakSet();

/** @param {Element} form */
function isInUse(form) {
  return touched.has(form) || form.matches(":focus-within, :has(.problem)");
}

/**
 * What a node has in common with its next version. A form is known by what it acts on.
 * @param {Node} node
 */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const fixed = node.matches("form, .action") ? node.querySelectorAll("[type=hidden]:not([name=_form])") : [];
  // Not their whole markup, to which a browser's extensions add attributes.
  const values = [...fixed].map((input) => input.getAttribute("value"));
  return node.id || [node.nodeName, node.classList[0], ...values].join();
}

/**
 * Changes only what differs, so that focus, a selection and whatever has been opened all stay.
 * @param {Node} node
 * @param {Node} next
 */
function update(node, next) {
  if (!(node instanceof Element && next instanceof Element)) {
    if (node.nodeValue !== next.nodeValue) node.nodeValue = next.nodeValue;
    return;
  }
  if (node.isEqualNode(next) || (node.matches("form") && isInUse(node))) return;
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  updateChildren(node, next);
}

/**
 * @param {Element} parent
 * @param {Element} next
 */
function updateChildren(parent, next) {
  // The white space between elements would pair up wrongly whenever one is added, and move the rest.
  const keyed = (/** @type {Element} */ element) =>
    [...element.childNodes].map((node) => {
      const after = node instanceof Text && node.previousSibling ? keyOf(node.previousSibling) : "";
      return { node, key: keyOf(node) + after };
    });
  const unmatched = Map.groupBy(keyed(parent), ({ key }) => key);
  const pairs = keyed(next).map(({ node, key }) => ({ old: unmatched.get(key)?.shift()?.node, node }));
  const drafts = [...unmatched.values()].flat().flatMap(({ node }) => remove(node));

  /** @type {Node | null} */
  let place = parent.firstChild;
  for (const { old, node } of pairs) {
    while (place && drafts.includes(place)) place = place.nextSibling;
    if (old && old === place) place = old.nextSibling;
    else parent.insertBefore(old ?? node, place);
    if (old) update(old, node);
    else if (node instanceof Element) node.animate({ opacity: [0, 1] }, 600);
  }
}

/**
 * Removes a node, except for the forms in it that someone has typed in.
 * @param {ChildNode} node
 * @returns {Node[]} Those forms.
 */
function remove(node) {
  if (touched.has(node)) return [node];
  const forms = node instanceof Element ? [...node.querySelectorAll("form")] : [];
  const drafts = forms.filter((form) => touched.has(form));
  node.replaceWith(...drafts);
  return drafts;
}

/**
 * Nothing may move under someone who has scrolled on, or is selecting or tabbing through posts.
 * @param {Element} list
 */
function isBeingRead(list) {
  const selection = document.getSelection();
  const isSelecting = selection?.isCollapsed === false && list.contains(selection.anchorNode);
  return isSelecting || list.getBoundingClientRect().top < 0 || list.matches(":has(:focus-visible)");
}

/** @param {HTMLElement} button */
function follow(button) {
  let isPaused = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let request = new AbortController();

  /** @param {keyof typeof LABELS} state */
  function show(state) {
    if (button.dataset.state === state) return;
    button.dataset.state = state;
    button.textContent = LABELS[state];
  }

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<number | undefined>} When to ask again, unless the page is gone for good.
   */
  async function refresh(signal) {
    const url = new URL(location.href);
    const list = document.getElementById("latest");
    const newest = list && (isPaused || isBeingRead(list)) ? list.dataset.newest : undefined;
    if (isPaused && !newest) return QUIET_PACE_MS;
    if (newest) url.searchParams.set("through", newest);
    else url.searchParams.delete("through");
    const version = !newest && document.getElementById("waiting") ? "none" : button.dataset.version;

    const response = await fetch(url, { signal, headers: { Accept: "text/html", "Commons-Live": `${version}` } });
    if (response.status === 429) {
      show("limited");
      return Math.max(BUSY_PACE_MS, 1000 * (Number(response.headers.get("Retry-After")) || 0));
    }
    if (response.status !== 204) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (response.status >= 500 || !page.querySelector(".masthead")) throw new Error("The board did not answer.");
      button.dataset.version = page.getElementById("live")?.dataset.version ?? "";
      if (!button.dataset.version) {
        // What it showed has been removed, or its reader signed out. The answer says which.
        update(document.body, page.body);
        return undefined;
      }
      for (const part of document.querySelectorAll("[data-live]")) {
        const next = page.getElementById(part.id);
        if (next) update(part, next);
        else remove(part);
      }
    }
    show(isPaused ? "paused" : "live");
    return response.status === 204 ? QUIET_PACE_MS : BUSY_PACE_MS;
  }

  /** A page that nobody can see asks for nothing. */
  async function ask() {
    clearTimeout(timer);
    request.abort();
    if (document.hidden || !button.isConnected) return;
    request = new AbortController();
    const { signal } = request;
    const delay = await refresh(AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)])).catch(() => {
      if (!signal.aborted) show("lost");
      return QUIET_PACE_MS;
    });
    if (delay && !signal.aborted) timer = setTimeout(ask, delay);
  }

  /** @param {boolean} pause */
  function setPaused(pause) {
    isPaused = pause;
    show(pause ? "paused" : "connecting");
    ask();
  }

  button.addEventListener("click", () => setPaused(button.dataset.state === "live"));
  document.addEventListener("click", (event) => {
    if (!(event.target instanceof HTMLElement) || event.target.id !== "waiting") return;
    event.preventDefault();
    event.target.blur();
    document.getSelection()?.removeAllRanges();
    scrollTo(0, 0);
    setPaused(false);
  });
  for (const kind of ["input", "submit"]) {
    document.addEventListener(kind, ({ target }) => {
      if (target instanceof Element) touched.add(target.closest("form") ?? target);
    });
  }
  for (const kind of ["visibilitychange", "online", "offline"]) addEventListener(kind, ask);
  button.hidden = false;
  setPaused(false);
}

// The notice stays in view, since `:target` ignores this change, and a reload no longer brings it back.
addEventListener("load", () => {
  if (document.querySelector(".outcome:target")) history.replaceState(null, "", location.pathname + location.search);
});

const button = document.getElementById("live");
if (button) follow(button);
