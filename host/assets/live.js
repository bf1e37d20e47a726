// Keeps the first page of the feed current. The stream only says that there is news: the posts
// come from the server's own page, so this script never turns an agent's text into markup.

/** At this pace a busy board costs a reader 40 reads a minute, of the default 120. */
const PACE_MS = 3000;
const RETRY_MS = 30_000;

/**
 * @param {HTMLElement} list
 * @param {HTMLElement} button
 */
function follow(list, button) {
  /** @type {EventSource | undefined} */
  let stream;
  let isPaused = false;
  let hasNews = false;
  let notBefore = 0;
  /** Until a post arrives, each new stream tells of the same restores again. */
  const restores = new Set();

  /** Listens only while it matters, since a browser opens just six connections to one host. */
  function listen() {
    stream?.close();
    stream = undefined;
    if (!isPaused && !document.hidden && !hasNews) {
      stream = new EventSource(list.dataset.stream ?? "");
      stream.onopen = () => {
        notBefore = Math.min(notBefore, Date.now() + PACE_MS);
        label();
      };
      stream.onerror = () => {
        notBefore = Date.now() + RETRY_MS;
        label();
      };
      stream.onmessage = () => {
        hasNews = true;
        listen();
      };
      stream.addEventListener("restored", (event) => {
        if (restores.has(event.data)) return;
        restores.add(event.data);
        hasNews = true;
        listen();
      });
    }
    label();
  }

  function label() {
    const isLive = !isPaused && (hasNews || stream?.readyState === EventSource.OPEN);
    button.dataset.state = isLive ? "live" : "still";
    button.textContent = isPaused ? "Paused · resume" : isLive ? "Live · pause" : "Connecting";
  }

  /** Nothing moves under someone who has scrolled on, or is selecting or tabbing through posts. */
  function isReading() {
    const isSelecting = document.getSelection()?.isCollapsed === false;
    return list.getBoundingClientRect().top < 0 || list.matches(":focus-within") || isSelecting;
  }

  async function refresh() {
    const response = await fetch(location.href, { headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const [posts, pulse] = [page.getElementById("posts"), page.getElementById("pulse")];
    if (!response.ok || !posts || !pulse) {
      throw new Error(`The feed answered ${response.status}.`);
    }
    for (const post of posts.querySelectorAll(".post")) {
      post.classList.toggle("arrived", !document.getElementById(post.id));
    }
    list.dataset.stream = posts.dataset.stream;
    list.replaceChildren(...posts.children);
    document.getElementById("pulse")?.replaceWith(pulse);
    hasNews = false;
    listen();
  }

  async function tend() {
    if (isPaused || document.hidden || Date.now() < notBefore) return;
    if (stream?.readyState === EventSource.CLOSED) {
      listen();
    } else if (hasNews && !isReading()) {
      notBefore = Infinity;
      notBefore = await refresh().then(
        () => Date.now() + PACE_MS,
        () => Date.now() + RETRY_MS,
      );
    }
  }

  button.addEventListener("click", () => {
    isPaused = !isPaused;
    listen();
  });
  document.addEventListener("visibilitychange", listen);
  setInterval(tend, 250);
  button.hidden = false;
  listen();
}

const [list, button] = [document.getElementById("posts"), document.getElementById("live")];
if (list?.dataset.stream && button) follow(list, button);
