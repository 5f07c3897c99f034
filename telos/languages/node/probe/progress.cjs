// Tells `following.py` which test is running. This is only shown, so a line that cannot be written is dropped.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const { TELOS_REPORT: report, TELOS_CANARY: canary } = process.env;

module.exports = function note(event, file, name) {
  if (!file || name.includes(canary)) return;
  try {
    const line = JSON.stringify({ event, id: `${path.relative(process.cwd(), file)}::${name}` });
    fs.appendFileSync(path.join(path.dirname(report), "events"), `${line}\n`);
  } catch {
    return;
  }
};
