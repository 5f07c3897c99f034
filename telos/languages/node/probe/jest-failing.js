// Evaluated at the end of a test file. Jest before 30 reports a `test.failing` that fails as a plain pass. Once the
// file's tests have run, this ends the name of each such test with `mark`, which the reporter takes off again.
(mark) => (afterAll) => {
  const key = Object.getOwnPropertySymbols(globalThis).find((symbol) => symbol.description === "JEST_STATE_SYMBOL");
  const within = (block) => (block.children ?? []).flatMap((child) => [child, ...within(child)]);
  const expectedToFail = within(globalThis[key]?.rootDescribeBlock ?? {}).filter((test) => test.failing);
  if (!expectedToFail.length) return;
  afterAll(() => {
    for (const test of expectedToFail) test.name += ` ${mark}`;
  });
};
