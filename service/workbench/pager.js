import { button, element } from "./dom.js";
import { count } from "./format.js";

/** Shows a long list a page at a time. `draw` is given the page's first index and the one past its last. */
export function pager(size, total, draw) {
  let first = 0;
  const place = element("span", { "aria-live": "polite" });
  const previous = button("Previous", () => show(first - size));
  const next = button("Next", () => show(first + size));
  const node = element("div", { class: "pager" }, place, previous, next);

  function show(index = first) {
    first = size * Math.floor(Math.max(0, Math.min(index, total() - 1)) / size);
    const end = Math.min(first + size, total());
    node.hidden = total() <= size;
    place.textContent = `${count(first + 1)}–${count(end)} of ${count(total())}`;
    // A disabled button would drop the keyboard's focus.
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = end === total();
    draw(first, end);
  }

  return { node, show, reveal: (index) => (index < first || index >= first + size) && show(index) };
}
