// Fetches the page anew and swaps in the parts that changed, unless that would disturb the reader.
const EVERY_MS = 2000;
const PATIENCE_MS = 60000;
const CONTROLS = "a, button, summary, input, select, textarea, [tabindex]";
const badge = document.getElementById("live");
let pointer = null;
let isPressed = false;
let isFrozen = false;
let timer = 0;
let round = 0;
let freshAt = Date.now();
// A page with nothing to refresh only asks whether the reactor is there.
const isLive = Boolean(document.querySelector("[data-live]"));

export const isDown = () => badge.dataset.state === "down";

function age() {
  const seconds = Math.round((Date.now() - freshAt) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}${unit}`;
}

function show(state, text) {
  badge.dataset.state = state;
  badge.textContent = text;
  const notice = document.getElementById("offline");
  const since = new Date(freshAt).toLocaleTimeString();
  notice.hidden = !isDown();
  if (isDown()) notice.textContent = `${text}. What you see is ${age()} old, from ${since}.`;
}

// What stays the same about an element when its part is replaced.
function identity(element) {
  const own = element.dataset.act ?? element.getAttribute("href") ?? element.id;
  return [element.tagName, own, element.closest("[data-row]")?.dataset.row].join(" ");
}

function underPointer() {
  const aim = pointer && document.elementFromPoint(...pointer)?.closest(`${CONTROLS}, [data-row]`);
  if (!aim) return "";
  const { top, left } = aim.getBoundingClientRect();
  return `${identity(aim)} ${Math.round(top)} ${Math.round(left)}`;
}

function isSelected(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

// False if the part had to stay as it was.
function swap(part, fresh, isForced) {
  const focused = part.contains(document.activeElement) && document.activeElement;
  const controls = focused ? [...fresh.querySelectorAll(CONTROLS)] : [];
  let twin = controls.find((control) => identity(control) === identity(focused));
  // After Pause comes Resume. A keyboard's place is kept, and never moved to another row's button.
  if (isForced) twin ??= controls.find((control) => focused.dataset.target && control.dataset.target === focused.dataset.target);
  if (!isForced && (isSelected(part) || (focused && !twin && focused.matches(":focus-visible")))) return false;
  const aim = isForced ? "" : underPointer();
  // Someone who has scrolled back in an attempt's output is reading it.
  if (!isForced && part.querySelector(".tail")?.scrollTop < 0) return false;
  const scrolled = part.querySelector(".sheet")?.scrollLeft;
  part.replaceWith(fresh);
  const stays = !aim || aim === underPointer();
  if (!stays) fresh.replaceWith(part);
  if (scrolled) (stays ? fresh : part).querySelector(".sheet")?.scrollTo(scrolled, 0);
  if (focused) (stays ? twin : focused)?.focus({ preventScroll: true });
  return stays;
}

function apply(page, isForced) {
  document.title = page.title;
  const [icon, freshIcon] = [document, page].map((each) => each.querySelector("link[rel=icon]"));
  if (!icon.isEqualNode(freshIcon)) icon.replaceWith(freshIcon);
  let isHeld = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh) return location.reload();
    if (part.isEqualNode(fresh)) continue;
    const isBusy = !isForced && (isPressed || document.querySelector("dialog[open]"));
    if (isBusy || !swap(part, document.importNode(fresh, true), isForced)) isHeld = true;
  }
  if (!isHeld) freshAt = Date.now();
  show(...(isHeld ? ["held", "Holding still"] : ["live", "Live"]));
}

// `isForced` is for after the reader's own action, whose result must show wherever the pointer is.
export async function refresh(isForced = false) {
  clearTimeout(timer);
  const mine = ++round;
  if ((isFrozen || document.hidden) && !isForced) return;
  try {
    const options = { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) };
    const response = await fetch(isLive ? location.href : badge.dataset.probe, options);
    const text = await response.text();
    if (mine !== round) return;
    if (response.ok && !isLive) show("live", "Online");
    else if (response.ok) apply(new DOMParser().parseFromString(text, "text/html"), isForced);
    else show("down", response.status === 401 ? "Signed out" : "Not answering");
  } catch {
    if (mine !== round) return;
    show("down", "Offline");
  }
  if (isFrozen) show("held", "Frozen");
  else timer = setTimeout(refresh, EVERY_MS);
}

badge.hidden = false;
badge.disabled = !isLive;
show("live", isLive ? "Live" : "Online");
timer = setTimeout(refresh, EVERY_MS);
badge.addEventListener("click", () => {
  isFrozen = !isFrozen;
  badge.setAttribute("aria-pressed", isFrozen);
  show(...(isFrozen ? ["held", "Frozen"] : ["live", "Live"]));
  refresh();
});
document.addEventListener("visibilitychange", () => refresh());
document.addEventListener("pointermove", (event) => {
  pointer = event.pointerType === "touch" ? null : [event.clientX, event.clientY];
  isPressed &&= event.buttons > 0;
});
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
for (const name of ["pointerdown", "pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(name, () => (isPressed = name === "pointerdown"));
}
