import fs from "node:fs";
import note from "./progress.cjs";

const { TELOS_REPORT: destination, TELOS_CANARY: canary, TELOS_LISTING: isListing } = process.env;
delete process.env.TELOS_REPORT;
delete process.env.TELOS_CANARY;

function text(errors) {
  return (errors ?? []).map((error) => [error.stack || error.message, error.diff].filter(Boolean).join("\n")).join("\n");
}

function state({ result, mode, fails }) {
  if (result?.state === "fail") return "failed";
  if (result?.state === "pass") return fails ? "declared" : "passed";
  return (mode === "skip" || mode === "todo") && !result?.startTime && !result?.pending ? "declared" : "skipped";
}

function* results(file, group, names) {
  const output = text(group.result?.errors);
  if (output || !names.length) yield { file, names, state: output ? "failed" : "passed", output };
  for (const task of group.tasks ?? []) {
    if (task.type === "suite") yield* results(file, task, [...names, task.name]);
    else yield { file, names: [...names, task.name], state: state(task), output: text(task.result?.errors) };
  }
}

export default class Reporter {
  // Marks would count towards a threshold of coverage, so `trace-preload.cjs` is told to hand none over.
  onInit(vitest) {
    globalThis[Symbol.for("telos.coverage")] = vitest.config.coverage?.enabled;
    // Type tests are found without the checker, so for a listing a program that does nothing takes its place.
    if (isListing) for (const project of vitest.projects ?? []) project.config.typecheck.checker = "true";
  }

  onTestCaseReady(test) {
    note("running", test.module.moduleId, test.fullName);
  }

  onTestCaseResult(test) {
    note("case", test.module.moduleId, test.fullName);
  }

  // Vitest 4 has only this hook, and versions before 3 have only the next.
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  onFinished(files = [], errors = []) {
    const key = (file) => `${file.filepath}\0${file.projectName ?? ""}`;
    const ordered = [...files].sort((a, b) => (key(a) < key(b) ? -1 : 1));
    const entries = ordered.flatMap((file) => [...results(file.filepath, file, [])]);
    fs.writeFileSync(destination, JSON.stringify(entries));
    if (errors.length) console.error(text(errors));
    // The exit status is left to speak of everything but the canary.
    const failures = entries.filter((entry) => entry.state === "failed");
    if (failures.length && !errors.length && failures.every((entry) => entry.names.at(-1) === canary)) {
      process.exitCode = 0;
    }
  }
}
