"use strict";

const fs = require("node:fs");
const path = require("node:path");
const util = require("node:util");
const note = require("./progress.cjs");

const STEPS = { "test:dequeue": "running", "test:pass": "case", "test:fail": "case" };

function failure({ details }) {
  const cause = details.error?.cause ?? details.error;
  return typeof cause === "string" ? cause : util.inspect(cause);
}

module.exports = async function* report(events) {
  const entries = [];
  const printed = new Map();
  const names = [];
  let running = "";
  for await (const { type, data } of events) {
    if (STEPS[type] && path.resolve(data.name) !== data.file) note(STEPS[type], data.file, data.name);
    if (type === "test:stdout" || type === "test:stderr") {
      const file = path.resolve(data.file);
      running = type === "test:stdout" ? file : running;
      printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-20000));
    } else if (type === "test:diagnostic") {
      yield `${data.message}\n`;
    } else if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const failed = type === "test:fail";
      if (data.nesting === 0 && path.resolve(data.name) === data.file) {
        const output = failed ? `${printed.get(data.file) ?? ""}${failure(data)}` : "";
        entries.push({ file: data.file, names: [], state: failed ? "failed" : "passed", output });
        continue;
      }
      const entry = { file: running, names: [...names.slice(0, data.nesting), data.name], line: data.line ?? 1 };
      const isGroup = data.details.type === "suite";
      // Node reports a test that fails as expected as one that passes.
      const failedAsExpected = !failed && !isGroup && (data.expectFailure ?? false) !== false;
      if (failedAsExpected || (data.skip !== undefined && !failed) || (data.todo !== undefined && failed)) {
        entries.push({ ...entry, state: "declared" });
      } else if (failed && !(isGroup && data.details.error?.failureType === "subtestsFailed")) {
        entries.push({ ...entry, state: "failed", output: failure(data) });
      } else if (!isGroup) {
        entries.push({ ...entry, state: data.todo === undefined ? "passed" : "todo" });
      }
    }
  }
  fs.writeFileSync(process.env.TELOS_REPORT, JSON.stringify(entries));
};
