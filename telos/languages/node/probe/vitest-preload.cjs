"use strict";

// Vite compiles its settings into node_modules, which is read-only where the sandbox can lay no layer over it.
// It picks another place only on EACCES.
const fs = require("node:fs/promises");

const mkdir = fs.mkdir;
fs.mkdir = function (path, ...rest) {
  if (/node_modules\/\.vite-temp\/?$/.test(String(path))) {
    return Promise.reject(Object.assign(new Error(`${path} is read-only`), { code: "EACCES" }));
  }
  return mkdir.call(this, path, ...rest);
};

// The first releases of vitest refuse an option that they do not know.
const home = /^.*[\\/]vitest(?=[\\/](vitest\.mjs|dist[\\/]cli))/.exec(startedFile());
if (home) {
  const [major, minor] = require(`${home[0]}/package.json`).version.split(".").map(Number);
  const unknown = [];
  if (major === 0 || (major === 1 && minor < 4)) unknown.push("--no-cache");
  if (major === 0 || (major === 1 && minor < 1)) unknown.push("--no-file-parallelism");
  process.argv = process.argv.filter((word) => !unknown.includes(word));
}

function startedFile() {
  try {
    return require("node:fs").realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}
