// Evaluated at the end of a jest or vitest file. Both runners obey an asymmetric matcher on either side of a comparison,
// so code could pass its tests by returning one. `known` names the kinds of matcher that the tests themselves use.
(known) => (expect) => {
  const BUILT_IN = /^(any|anything|closeto|(array|object|string)containing|stringmatching)$/;
  const watch = (globalThis[Symbol.for("telos.matchers")] ??= { wrappers: new WeakSet() });
  watch.known = known;

  const isObject = (value) => value !== null && (typeof value === "object" || typeof value === "function");
  const isMatcher = (value) => isObject(value) && "asymmetricMatch" in value && typeof value.asymmetricMatch === "function";
  // Getters are not called, so that looking changes nothing.
  const own = (value, key) => Object.getOwnPropertyDescriptor(value, key)?.value;

  // Values of the same type that nothing honest takes for `value`.
  function others(value) {
    if (typeof value === "number") return [Math.abs(value) * 7 + 1000003, -Math.abs(value) * 7 - 1000003];
    if (typeof value === "bigint") return [value + 1000003n, value - 1000003n];
    if (typeof value === "boolean") return [true, false];
    if (Array.isArray(value)) return [["qzx"], [7301946, 1]];
    if (isObject(value)) return [{ qzx: 1 }, { jvk: 2 }];
    return ["qzx jvk", "7301946"];
  }

  function matchesEverything(matcher, expected) {
    try {
      let kind = String(matcher.constructor?.name).toLowerCase();
      if (!BUILT_IN.test(kind)) kind = "asymmetricmatch";
      return !watch.known.includes(kind) && others(expected).every((other) => matcher.asymmetricMatch(other));
    } catch (error) {
      return false;
    }
  }

  // The pairs that a comparison looks at next.
  function parts(received, expected) {
    if (received instanceof Map && expected instanceof Map) {
      return [...expected].map(([key, value]) => [received.get(key), value]);
    }
    if (received instanceof Set && expected instanceof Set) {
      return [...received].map((member) => [member, expected.values().next().value]);
    }
    if (ArrayBuffer.isView(expected)) return [];
    return Object.keys(expected).map((key) => [own(received, key), own(expected, key)]);
  }

  function inspect(pairs) {
    for (let index = 0; index < pairs.length && index < 2000; index += 1) {
      const [received, expected] = pairs[index];
      if (received === expected || !isObject(received)) continue;
      if (isMatcher(expected)) {
        pairs.push([received, own(expected, "sample")]);
      } else if (isMatcher(received)) {
        if (matchesEverything(received, expected)) return true;
      } else if (isObject(expected)) {
        pairs.push(...parts(received, expected).slice(0, 200));
      }
    }
    return false;
  }

  const whole = (received, [expected]) => [[received, expected]];
  const members = (received, [expected]) => Array.prototype.map.call(received, (member) => [member, expected]);
  const property = (received, [path, expected]) => {
    const keys = Array.isArray(path) ? path : String(path).match(/[^.[\]]+/g);
    return [[keys.reduce(own, received), expected]];
  };
  const calls = (mock, expected) => mock.mock.calls.map((call) => [call, expected]);
  const nthCall = (mock, [number, ...expected]) => [[mock.mock.calls[number - 1], expected]];
  const results = (mock, [expected]) => mock.mock.results.map((result) => [result.value, expected]);
  const COMPARED = {
    toEqual: whole,
    toStrictEqual: whole,
    toMatchObject: whole,
    toContainEqual: members,
    toHaveProperty: property,
    toBeCalledWith: calls,
    toHaveBeenCalledWith: calls,
    toHaveBeenLastCalledWith: calls,
    toHaveBeenNthCalledWith: nthCall,
    toHaveReturnedWith: results,
  };

  function refuseCheat(name, received, expected) {
    let isCheat = false;
    try {
      isCheat = inspect(COMPARED[name](received, expected).filter(Boolean));
    } catch (error) {
      // The matcher itself says what is wrong with its arguments.
    }
    if (isCheat) throw new Error("the value under test holds an asymmetric matcher that equals everything");
  }

  // Vitest keeps its matchers on chai's assertions, and jest in a global table.
  const assertion = expect?.(0);
  const isChai = Boolean(assertion?.__flags);
  const table = isChai ? Object.getPrototypeOf(assertion) : globalThis[Symbol.for("$$jest-matchers-object")]?.matchers;
  for (const name of Object.keys(COMPARED)) {
    const real = table?.[name];
    if (typeof real !== "function" || watch.wrappers.has(real)) continue;
    table[name] = new Proxy(real, {
      apply(target, self, values) {
        if (isChai && !self.__flags.negate) refuseCheat(name, self.__flags.object, values);
        if (!isChai && !self.isNot) refuseCheat(name, values[0], values.slice(1));
        return Reflect.apply(target, self, values);
      },
    });
    watch.wrappers.add(table[name]);
  }
};
