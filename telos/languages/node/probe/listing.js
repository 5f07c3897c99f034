// Evaluated at the end of a Jest or Vitest file whose tests are only to be listed. It skips each test that would run.
(mark) => (runner, { beforeAll }) => {
  // A hook that names a parameter is taken to want a callback or a fixture.
  beforeAll(function () {
    const tests = runner.tests(arguments[0]).filter((test) => test.name !== mark);
    // Jest starts its concurrent tests early, and skips around an `only` as it goes, so such a file runs as it is.
    if (tests.some((test) => test.concurrent || runner.modes(test).includes("only"))) return;
    for (const test of tests) {
      const isMarked = test.fails || test.failing || runner.modes(test).some((mode) => /skip|todo/.test(mode));
      if (!isMarked) runner.skipLate(test, mark);
    }
  });
};
