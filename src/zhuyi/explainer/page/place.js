// Keeps what the reader last pressed where it is on the screen, while things above it change size.

let pressed; // its id; not every browser gives a tapped button the focus

addEventListener(
  "click",
  (event) => {
    pressed = event.target.closest("button")?.id;
  },
  true,
);

const topOfPressed = () => document.getElementById(pressed)?.getBoundingClientRect().top;

// If it is out of sight or gone, or with `followsPressed` false, the page only stays as far scrolled.
export function keepingPlace(change, followsPressed = true) {
  const [scrolled, before] = [scrollY, topOfPressed()];
  change();
  scrollTo(0, scrolled);
  if (followsPressed && before >= 0 && before < innerHeight) scrollBy(0, (topOfPressed() ?? before) - before);
}
