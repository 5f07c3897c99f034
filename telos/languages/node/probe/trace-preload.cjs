"use strict";

// Hands the marked text of a file to the runner's loader, and to nothing else. Whatever may run the file in another way
// is logged as unseen, so that it can be traced on disk afterwards.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const url = require("node:url");
const vm = require("node:vm");
const threads = require("node:worker_threads");

const UNSEEN = -1;
const FRAMES = 60;
const NODE_LOADER = /^node:internal\/modules\//;
const RUNNERS_OWN = /\/node_modules\/(@?jest|@?vitest|vite|ts-jest|typescript|source-map-support)[/-]/;
const { appendFileSync, readFileSync } = fs;
const { TELOS_TRACED: folder, NODE_TEST_CONTEXT, TELOS_CANARY } = process.env;
const isNodeTest = Boolean(NODE_TEST_CONTEXT && TELOS_CANARY);
let settings, runnerIn, runner;

// The frames of the stack, without this file's.
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  try {
    Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: FRAMES });
    Error.captureStackTrace(holder);
    const frames = holder.stack.map((frame) => ({ file: pathOf(frame.getFileName()), name: frame.getFunctionName() }));
    return frames.filter((frame) => frame.file !== __filename);
  } catch (error) {
    // A test has frozen or replaced `Error`.
    return [];
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

function pathOf(place) {
  const text = typeof place === "string" ? place : (place?.href ?? "");
  return text.startsWith("file:///") ? url.fileURLToPath(text) : text;
}

const isTheProjects = ({ file }) => file.startsWith(`${settings.root}/`) && !file.includes("/node_modules/");

function noteUnseen() {
  const who = runner.file().slice(settings.root.length + 1);
  appendFileSync(`${folder}/marks`, `${JSON.stringify({ who, mark: UNSEEN })}\n`);
}

// What a runner does for itself, outside any test file, runs none of the project's code.
function noteIfTheProjects() {
  if (runner.file() || callers().some(isTheProjects)) noteUnseen();
}

// The marked text, unless something has rewritten the file.
function marked(file, content) {
  if (String(content) !== settings.files[file].original) {
    noteUnseen();
    return content;
  }
  appendFileSync(`${folder}/served`, `${file}\n`);
  const text = settings.files[file].marked;
  return typeof content === "string" ? text : Buffer.from(text);
}

// Has `handle` take each call of a method. It is given the arguments, and a function that makes the real call.
function intercept(owner, name, handle) {
  if (typeof owner?.[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply: (real, self, values) => handle(values, (...others) => Reflect.apply(real, self, others), self),
  });
}

function isLoader({ file, name }) {
  if (isNodeTest) return NODE_LOADER.test(file);
  return name === "loadAndTransform" && RUNNERS_OWN.test(file);
}

function onRead(values, read) {
  const file = path.resolve(pathOf(values[0]));
  if (!Object.hasOwn(settings.files, file)) return read(...values);
  const [caller = { file: "" }] = callers();
  if (isLoader(caller) && !globalThis[Symbol.for("telos.coverage")]) {
    const content = read(...values);
    return content instanceof Promise ? content.then((own) => marked(file, own)) : marked(file, content);
  }
  if (NODE_LOADER.test(caller.file)) noteUnseen();
  else if (!RUNNERS_OWN.test(caller.file) && caller.file !== "node:fs") noteIfTheProjects();
  return read(...values);
}

function watchReads() {
  for (const name of ["readFileSync", "readFile", "createReadStream"]) intercept(fs, name, onRead);
  intercept(fs.promises, "readFile", onRead);
}

function watchProcesses() {
  const onStart = (values, start) => {
    noteIfTheProjects();
    return start(...values);
  };
  intercept(childProcess.ChildProcess.prototype, "spawn", onStart);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) intercept(childProcess, name, onStart);
  threads.Worker = new Proxy(threads.Worker, {
    construct: (...parts) => onStart(parts, Reflect.construct),
  });
}

// Jest builds a script from each file. The file's own form is built last, so that a transformer which checks types
// reports that form's errors and remembers that form's types. The added line keeps it from being found in a cache.
function onJestBuild([file, options, transformOptions, source], build, transformer) {
  const from = (text) => build(file, options, transformOptions, text);
  if (!Object.hasOwn(settings.files, file) || options.collectCoverage) return from(source);
  const original = source ?? settings.files[file].original;
  const text = marked(file, original);
  if (!/ts-jest|angular/.test(JSON.stringify(transformer._config.transform))) return from(text);
  const script = from(text.replace(/^\uFEFF?(#!.*\n)?/, "$&// @ts-nocheck\n"));
  const check = () => from(`${original}\n// ${process.hrtime.bigint()}`);
  if (script instanceof Promise) return script.then(check).then(() => script);
  check();
  return script;
}

function watchJest() {
  // Jest runs each test file in a realm of its own.
  intercept(vm, "createContext", (values, create) => {
    const context = create(...values);
    const isTheRunners = /\/node_modules\/(jest-environment|jsdom|@happy-dom)/.test(callers()[0]?.file);
    if (isTheRunners && !globalThis.__vitest_worker__) runner = runnerIn(vm.runInContext("this", context));
    return context;
  });
  intercept(Module.prototype, "load", (values, load, module) => {
    const loaded = load(...values);
    if (values[0].endsWith("/@jest/transform/build/index.js")) module.exports = withWatchedBuilds(module.exports);
    return loaded;
  });
}

// The transformer's class is not exported, and the function that makes one cannot be assigned to.
function withWatchedBuilds(transforms) {
  async function value(...values) {
    const transformer = await transforms.createScriptTransformer(...values);
    intercept(transformer, "_transformAndBuildScript", onJestBuild);
    intercept(transformer, "_transformAndBuildScriptAsync", onJestBuild);
    return transformer;
  }
  return Object.create(transforms, { createScriptTransformer: { value, enumerable: true } });
}

// The processes that tests start inherit this preload, and must run the code as it is.
// A thread is not yet told its script, and may be one of the runner's.
const isRunner = /\/node_modules\/.*(jest|vitest|tinypool)/.test(process.argv[1]) || !threads.isMainThread;
if (folder && (isNodeTest || isRunner)) {
  settings = JSON.parse(readFileSync(`${folder}/traced`, "utf8"));
  runnerIn = (0, eval)(readFileSync(`${__dirname}/runners.js`, "utf8"))(settings.root);
  runner = runnerIn(globalThis);
  watchReads();
  watchProcesses();
  if (!isNodeTest) watchJest();
  Module.syncBuiltinESMExports();
}
