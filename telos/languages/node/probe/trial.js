// Evaluated at the end of a trial's copy of a Jest or Vitest file. The file runs from the first test that reaches the
// statement, since a later one may check what that one left behind, and stops at the first failure. The runner is then
// made to retry that test with the alteration on and off, which can confirm the catch without another start.
({ path, wanted, ignored, canary, turns, needsConfirming }) => (runner, { beforeAll, afterEach }) => {
  // A trial that names no single test runs its files as they are, unless it is trusted only with a confirmation.
  if (!needsConfirming && !wanted.some((selector) => selector !== path)) return;
  const id = (test) => runner.id(path, test);
  const failures = [];
  let tests = [];
  let catcher;

  function skip(some) {
    for (const test of some) test.mode = "skip";
  }

  // A hook that names a parameter is taken to want a callback or a fixture.
  beforeAll(function () {
    const all = runner.tests(arguments[0]).filter((test) => test.name !== canary);
    if (all.some((test) => test.concurrent)) return;
    skip(all.filter((test) => ignored.includes(id(test))));
    tests = all;
    if (!wanted.includes(path)) {
      const first = tests.findIndex((test) => wanted.includes(id(test)));
      skip(tests.slice(0, Math.max(first, 0)));
    }
    runner.allowRetries(tests, turns.length - 1);
  });

  afterEach(() => {
    const test = runner.test();
    if (!catcher && tests.includes(test) && runner.hasFailed(test)) {
      catcher = test;
      skip(tests.slice(tests.indexOf(test) + 1));
    }
    if (!catcher || test !== catcher) return;
    failures.push(runner.hasFailed(test));
    const marks = globalThis.__telos_marks__;
    marks?.restart(turns[failures.length] ?? true);
    if (failures.length === turns.length && turns.every((isAltered, turn) => failures[turn] === isAltered)) {
      marks?.confirm(id(test));
    }
    // A runner retries only a test that has failed.
    throw new Error("it failed with the alteration");
  });
};
