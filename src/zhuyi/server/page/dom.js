export const byId = (id) => document.getElementById(id);

// Children that are strings become text, never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A browser may refuse storage, or have no room left. The page then only forgets more.
function memory(storageName) {
  return {
    get(name) {
      try {
        return window[storageName].getItem(`zhuyi-${name}`);
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        window[storageName].setItem(`zhuyi-${name}`, value);
      } catch {}
    },
  };
}

export const tabMemory = memory("sessionStorage");
export const lastingMemory = memory("localStorage");

// Calls `changed` when a field's text changes, but not for pinyin that is still being composed.
export function onTyped(field, changed) {
  field.addEventListener("input", (event) => event.isComposing || changed());
  field.addEventListener("compositionend", changed);
}
