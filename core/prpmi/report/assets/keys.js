// Tells a shortcut from the start of a word, and a press from a key that is held down.
// A shortcut acts at once, and is taken back if the next keys show that a word had begun.

const HASTE = 300; // ms; a key that comes sooner is no verdict on what the last one brought up
const PAUSE = 800; // ms; a key that comes later is not part of the same word
const NO_WORD = /(\D)\1\1|.{6}/; // shortcuts, however closely they follow each other
const REPEATING = /^(Arrow|Page|[jk]$)/i;

class Keys {
  #burst; // the latest shortcuts, which may yet prove to be a word: {text, time, takeBack}
  #held; // the key that last acted

  /**
   * `commandFor(key, target)` gives a key's action, if it has one. `checkpoint()` gives a function
   * that takes back all later actions, and `type(text)` starts a correction.
   */
  constructor(commandFor, checkpoint, type) {
    Object.assign(this, { commandFor, checkpoint, type });
    document.addEventListener("keydown", (event) => this.#press(event));
    document.addEventListener("pointerdown", () => (this.#burst = undefined));
  }

  #press(event) {
    const { key, target, repeat } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (key === "Shift" || (key === "Enter" && event.shiftKey)) return;
    // An action may have moved the focus, so a held key is stopped wherever it lands.
    if (repeat && (key === this.#held || key === "Enter") && !REPEATING.test(key)) return event.preventDefault();
    const isCharacter = /^\S$/u.test(key) && !target.matches("input, select, textarea");
    const action = isCharacter ? () => this.#character(event) : this.commandFor(key, target);
    if (!isCharacter) this.#burst = undefined;
    this.#held = action && key;
    if (!action) return;
    event.preventDefault();
    action();
  }

  #character(event) {
    const { key, target, timeStamp } = event;
    const letter = key.toLowerCase();
    const isCapital = key !== letter && !event.getModifierState("CapsLock");
    const command = !isCapital && this.commandFor(letter, target);
    const since = timeStamp - this.#burst?.time;
    const follows = since < PAUSE && !isCapital && !(command && NO_WORD.test(this.#burst.text + key));
    const burst = follows ? this.#burst : { text: "", takeBack: this.checkpoint() };
    const isHasty = follows && since < HASTE && !burst.text.endsWith(key) && !REPEATING.test(key);
    const text = burst.text + key;
    if (command && !isHasty && !/\d\d/.test(text)) {
      this.#burst = { ...burst, text, time: timeStamp };
      return command();
    }
    this.#burst = undefined;
    if (follows) burst.takeBack();
    this.type(text);
  }
}
