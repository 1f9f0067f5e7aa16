// The reader's choices, as the fragment of the page's address.
//
// It is set through `location`, and not through `history.pushState`, which would turn the POST that
// a served page came from into a GET even where the address doesn't hold the page's sentences.

const HAS_ADDRESS = location.protocol !== "about:"; // a notebook's frame has none
const focusByAddress = new Map(); // for each address that the reader has moved on from
let writtenAddress;

// Each value takes the type of its default.
export function readAddress(defaults) {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = (text, like) => {
    if (!text) return like;
    if (Array.isArray(like)) return text.split(" ");
    if (typeof like === "number") return /^-?\d+$/.test(text) ? Number(text) : like;
    return text;
  };
  return Object.fromEntries(Object.entries(defaults).map(([key, like]) => [key, read(given.get(key), like)]));
}

export function writeAddress(choices, defaults, isNewEntry) {
  if (!HAS_ADDRESS) return;
  // The view is always there, because an empty fragment would scroll to the top.
  const keys = Object.keys(defaults).filter(
    (key) => key === "view" || `${choices[key]}` !== `${defaults[key]}`,
  );
  writtenAddress = `#${new URLSearchParams(keys.map((key) => [key, [choices[key]].flat().join(" ")]))}`;
  if (isNewEntry) focusByAddress.set(location.hash, document.activeElement.id);
  if (writtenAddress !== location.hash) location[isNewEntry ? "assign" : "replace"](writtenAddress);
}

// From now on a reload asks with GET, for a page that loads the sentence in the address.
export const forgetThePost = () => history.replaceState(null, "", location.href);

// For Back, Forward and an edited address. On a way back, `follow` gets the id that had the focus.
export function onAddressChange(follow) {
  addEventListener("popstate", () => {
    if (location.hash === writtenAddress) return;
    writtenAddress = location.hash;
    follow(focusByAddress.get(location.hash));
  });
}
