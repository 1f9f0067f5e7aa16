// The page of an error that opens in a tab of its own.
import { byId } from "./dom.js";
import { applyWords, errorText } from "./words.js";

applyWords();
byId("error").textContent = errorText(JSON.parse(byId("error").dataset.reply));
byId("back").onclick = () => window.opener && window.close();
