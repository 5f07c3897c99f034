"use strict";

const fs = require("node:fs");
const note = require("./progress.cjs");

const { TELOS_REPORT: destination, TELOS_CANARY: canary } = process.env;
delete process.env.TELOS_REPORT;
delete process.env.TELOS_CANARY;

// `jest-failing.js` ends the name of a test that is expected to fail with this.
const mark = ` ${canary}`;
// `listing.js` starts the name of a test that it skips with this.
const listed = `${canary} `;

function state(test) {
  if (test.status === "passed") return test.failing || test.title.endsWith(mark) ? "declared" : "passed";
  if (test.status === "failed") return "failed";
  return test.title.startsWith(listed) ? "skipped" : "declared";
}

module.exports = class Reporter {
  onTestCaseStart(file, test) {
    note("running", file.path, test.fullName);
  }

  onTestCaseResult(file, test) {
    note("case", file.path, test.fullName);
  }

  onRunComplete(contexts, results) {
    const entries = [];
    for (const result of results.testResults) {
      const file = result.testFilePath;
      const failed = Boolean(result.testExecError);
      entries.push({ file, names: [], state: failed ? "failed" : "passed", output: (failed && result.failureMessage) || "" });
      for (const test of result.testResults) {
        const names = [...test.ancestorTitles, test.title.replace(mark, "").replace(listed, "")];
        entries.push({ file, names, state: state(test), output: test.failureMessages.join("\n") });
        // The exit status is left to speak of everything but the canary.
        if (test.title === canary && test.status === "failed") results.numFailedTests -= 1;
      }
    }
    fs.writeFileSync(destination, JSON.stringify(entries));
  }
};
