// Makes text from a guest or a user fit to show.

const UNSEEN = /[^\P{C}\n\t\p{Cn}\p{Co}]|[\p{Zl}\p{Zp}]/gu;
// Where the appliance quotes a guest, it has already made U+FFFD of each escape.
// eslint-disable-next-line no-control-regex
const COLOURS_AND_MOVES = /\x1b\[[0-?]{0,32}[ -/]{0,2}[@-~]|\ufffd\[[\d;]{0,32}m|\x1b[()][0-B]/g;

/**
 * Writes out the characters that would hide or reorder text: controls, bidi overrides and the like.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (code < 0x20) return String.fromCodePoint(0x2400 + code);
    return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/**
 * Turns a program's output into lines. A carriage return starts a new one, so nothing is overwritten.
 * @param {string} output
 */
export function plain(output) {
  return output.replace(COLOURS_AND_MOVES, "").split(/\r+/).join("\r").replace(/\r\n?/g, "\n");
}

/**
 * Writes a command as it would be typed.
 * @param {string[]} args
 */
export function commandLine(args) {
  if (args.length === 3 && args[0] === "/bin/sh" && args[1] === "-c") return args[2] ?? "";
  return args.map((arg) => (/^[\w@%+=:,./-]+$/.test(arg) ? arg : `'${arg.replaceAll("'", "'\\''")}'`)).join(" ");
}
