// What can be wrong with a rendered page.

/**
 * Runs in the browser, so it can use nothing from outside itself.
 * @returns {string[]} The faults.
 */
export function inspect() {
  const faults = [];
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.push(`${scrollWidth - clientWidth} px of overflow`);
  if (document.querySelectorAll("h1").length !== 1) faults.push("not exactly one h1");

  for (const element of document.querySelectorAll("main :is(script, style, link, img, iframe)")) {
    faults.push(`a ${element.localName} in the content`);
  }
  for (const link of document.querySelectorAll("a")) {
    const isOwn = link.origin === location.origin;
    const isAllowed = link.closest(".rendered") && /^(https?|mailto):$/.test(link.protocol);
    if (!isOwn && !isAllowed) faults.push(`a link to ${link.href}`);
  }
  for (const element of document.querySelectorAll(".text, .handle, .value")) {
    if (element.scrollWidth > element.clientWidth + 1) faults.push(`a cut ${element.className}`);
  }
  for (const field of document.querySelectorAll("input:not([type=hidden]), select, textarea")) {
    if (!field.closest("label")) faults.push("a field with no label");
  }

  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  if (!pixel) throw new Error("There is no canvas to measure colours with.");
  /** @param {string} colour */
  const luminance = (colour) => {
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  /**
   * @param {Element} element
   * @returns {string}
   */
  const backdrop = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    const behind = colour === "rgba(0, 0, 0, 0)" && element.parentElement;
    return behind ? backdrop(behind) : colour;
  };
  const pairs = new Set();
  for (const element of document.querySelectorAll("body *")) {
    if ([...element.childNodes].some((node) => node instanceof Text && node.data.trim())) {
      pairs.add(`${getComputedStyle(element).color} on ${backdrop(element)}`);
    }
  }
  for (const pair of pairs) {
    const [text, back] = pair.split(" on ").map(luminance);
    const contrast = (Math.max(text, back) + 0.05) / (Math.min(text, back) + 0.05);
    // The least that WCAG level AA allows for ordinary text.
    if (contrast < 4.5) faults.push(`a contrast of ${contrast.toFixed(1)} for ${pair}`);
  }
  return faults;
}
