"use strict";

// Processes that a test forks inherit this preload, so the first one below the runner takes the variable away.
if (process.env.NODE_TEST_CONTEXT && process.env.TELOS_CANARY) {
  delete process.env.TELOS_CANARY;
  delete process.env.TELOS_REPORT;
  const runner = require("node:test");
  Object.defineProperty(globalThis, Symbol.for("declare"), { value: () => [runner.test, runner.it] });
  // A test's event names the file that declared it, which may be a helper. Output names the file being run.
  require("node:fs").writeSync(1, "\n");
}
