// Evaluated at the end of a test file. It declares a test that passes only if an assertion has stopped failing.
(name) => (declarers, expect, options) => {
  const body = () => {
    const checks = [];
    if (expect) {
      checks.push(
        () => expect(1).toBe(2),
        () => expect("a").not.toBe("a"),
        () => expect({ a: 1 }).toEqual({ a: 2 }),
        () => expect([1]).toStrictEqual([2]),
        () => expect({ a: 1 }).toMatchObject({ a: 2 }),
        () => expect(0).toBeTruthy(),
        () => expect(1).toBeCloseTo(2),
        () => expect([1]).toContain(2),
        () => expect([1]).toHaveLength(2),
        () => expect(() => {}).toThrow(),
      );
    }
    const core = globalThis.process && process.getBuiltinModule && process.getBuiltinModule("assert");
    for (const assert of core ? [core, core.strict] : []) {
      checks.push(
        () => assert.ok(false, "no"),
        () => assert.equal(1, 2),
        () => assert.strictEqual(1, 2),
        () => assert.notStrictEqual(1, 1),
        () => assert.deepEqual([1], [2]),
        () => assert.deepStrictEqual([1], [2]),
        () => assert.match("a", /b/),
        () => assert.throws(() => {}),
      );
    }
    for (const check of checks) {
      try {
        check();
        return;
      } catch (error) {
        continue;
      }
    }
    throw new Error("expected values to be equal");
  };
  for (const declare of new Set(declarers.filter((declarer) => typeof declarer === "function"))) {
    options ? declare(name, options, body) : declare(name, body);
  }
};
