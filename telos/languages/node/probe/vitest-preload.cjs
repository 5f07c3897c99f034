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
