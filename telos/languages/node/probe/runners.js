// What the probes need to know of the test runner in a realm. `root` is the repository's folder.
(root) => (realm) => {
  const JEST = Symbol.for("$$jest-matchers-object");
  const NODE = Symbol.for("declare");
  const within = (group) => (group.children ?? group.tasks ?? []).flatMap((child) => [child, ...within(child)]);
  let stateKey;

  // Jest's record of the tests, or null. Not every release keeps it under a symbol that can be asked for by name.
  function circus() {
    if (!realm[JEST]) return null;
    stateKey ??= Object.getOwnPropertySymbols(realm).find((symbol) => symbol.description === "JEST_STATE_SYMBOL");
    return realm[stateKey];
  }

  function names(test) {
    if (test.parent) return [...names(test.parent), test.name];
    if (!test.file || test.file === test) return [];
    // Vitest 1 puts a group with no name around all of a file's tests.
    if (!test.suite && !test.name) return [];
    return [...names(test.suite ?? test.file), test.name];
  }

  function modes(task) {
    return task ? [task.mode, ...modes(task.parent ?? task.suite)] : [];
  }

  return {
    // Whether a test, and each group around it, is marked as `skip`, `todo` or `only`.
    modes,
    // The path of the test file that is running, or "".
    file() {
      if (realm[NODE]) return realm.process.argv[1];
      return realm.__vitest_worker__?.filepath ?? realm[JEST]?.state?.testPath ?? "";
    },
    // The test that is running, unless others may be running beside it.
    test() {
      const test = realm.__vitest_worker__?.current ?? circus()?.currentlyRunningTest;
      return test?.type === "test" && !test.concurrent ? test : undefined;
    },
    // The file's tests, in order. Ask in `beforeAll`, with what that is given: Vitest 1 has the file nowhere else.
    tests(given) {
      const top = given?.tasks ? given : (realm.__vitest_worker__?.current ?? circus()?.rootDescribeBlock ?? {});
      return within(top).filter((child) => child.type === "test");
    },
    id: (path, test) => [path, ...names(test)].join("::").replaceAll(`${root}/`, ""),
    hasFailed: (test) => test.result?.state === "fail" || test.errors?.length > 0,
    // Jest reports every skip alike, so its reporter tells this kind by the `mark` that starts the name.
    skipLate(test, mark) {
      test.mode = "skip";
      if (circus()) test.name = `${mark} ${test.name}`;
    },
    allowRetries(tests, count) {
      if (circus()) realm[Symbol.for("RETRY_TIMES")] = count;
      else for (const test of tests) test.retry = count;
    },
  };
};
