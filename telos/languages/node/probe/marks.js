// What instrumented code calls: it logs each statement that runs, and switches one alteration on.
// It is evaluated inside whatever realm runs that code, so it is given all that it needs.
(function (fs, folder, probes) {
  const LOOPED = -2;
  const CONFIRMED = -3;
  const SHOWN = "(shown)";
  const RESULTS_PER_FILE = 200;
  const MEMBERS = 6;
  const DEPTH = 3;
  // No test is exact about a number as large as a time, or about a 1 that is a flag or a status.
  const LARGE = 1e9;
  const SHARES = [1e-12, 1e-9, 1e-7, 1e-5, 1e-3, 0.01, 0.04, 0.2];
  const settings = JSON.parse(fs.readFileSync(`${folder}/switches`, "utf8"));
  const log = fs.openSync(`${folder}/marks`, "a");
  const { writeSync } = fs;
  const { stringify } = JSON;
  const runner = (0, eval)(fs.readFileSync(`${probes}/runners.js`, "utf8"))(settings.root)(globalThis);
  const isLimited = settings.steps > 0;
  let file, test, trial, who, chosen, seen, results, steps;

  // Each trial runs a copy of its test file, whose name holds the trial's number.
  function follow() {
    const fileNow = runner.file();
    const testNow = settings.is_from_memory ? runner.test() : undefined;
    if (fileNow === file && testNow === test) return;
    [file, test] = [fileNow, testNow];
    trial = /\/telos(\d+)\.[^/]*$/.exec(file)?.[1];
    who = trial ?? file.slice(settings.root.length + 1);
    if (test) who = runner.id(who, test);
    seen = new Set();
    results = new Map();
    choose(true);
  }

  function choose(isAltered) {
    chosen = isAltered ? (settings.trials[trial] ?? settings.switch) : {};
    steps = 0;
  }

  // A function's text is how it gets to a browser, a worker or a snapshot, so this logs the marks that are read in one.
  function watchTexts() {
    const shown = new Set();
    Function.prototype.toString = new Proxy(Function.prototype.toString, {
      apply(real, self) {
        const text = Reflect.apply(real, self, []);
        for (const [, plain, wrong] of text.matchAll(/__telos__\((\d+)\)|__telos_wrong__ :[^]*?\)\((\d+),/g)) {
          const mark = Number(plain ?? wrong);
          if (!shown.has(mark)) note({ who: SHOWN, mark });
          shown.add(mark);
        }
        return text;
      },
    });
  }

  function note(fields) {
    writeSync(log, `${stringify({ who, ...fields })}\n`);
  }

  function hit(mark) {
    follow();
    if (!seen.has(mark)) {
      seen.add(mark);
      note({ mark });
    }
    if (isLimited && ++steps > settings.steps) {
      if (steps === settings.steps + 1) note({ mark: LOOPED });
      throw new Error("too many steps");
    }
    return mark === chosen.mark && !chosen.value;
  }

  const isPlain = (value) => value === null || (typeof value !== "object" && typeof value !== "function");
  const isRecord = (value) => Object.prototype.toString.call(value) === "[object Object]";
  // Getters are left out, so that none of the object's own code runs.
  const fields = (value) =>
    Object.entries(Object.getOwnPropertyDescriptors(value))
      .filter(([, field]) => field.enumerable && "value" in field)
      .map(([name, field]) => [name, field.value]);

  // Another value, of the same type where that can be, so that only a test which looks at it fails.
  function wrongValue(value, depth) {
    if (typeof value === "boolean") return !value;
    if (typeof value === "number") return Math.abs(value) < LARGE && value !== 1 ? value + 1 : 0;
    if (typeof value === "bigint") return value + BigInt(1);
    if (typeof value === "string") return `X${value}X`;
    if (value === null || value === undefined) return 1;
    if (Array.isArray(value)) return value.length ? [] : [undefined];
    if (value instanceof Promise) return value.then((settled) => wrongValue(settled, depth));
    const isLiteral = isRecord(value) && value.constructor?.name === "Object" && depth < DEPTH;
    if (!isLiteral) return undefined;
    const members = fields(value).map(([name, member]) => [name, wrongValue(member, depth + 1)]);
    return members.length ? Object.fromEntries(members) : { X: 1 };
  }

  function described(value, depth) {
    if (typeof value === "string") return stringify(value);
    if (isPlain(value)) return String(value);
    if (depth > DEPTH || typeof value === "function") return "...";
    if (Array.isArray(value)) return `[${value.slice(0, 50).map((member) => described(member, depth + 1)).join(", ")}]`;
    return `{${fields(value).slice(0, 50).map(([name, member]) => `${name}: ${described(member, depth + 1)}`).join(", ")}}`;
  }

  function key(value) {
    const text = described(value, 0);
    if (text.length <= 120) return text;
    let sum = 0;
    for (const character of text) sum = (Math.imul(sum, 31) + character.codePointAt(0)) >>> 0;
    return `${[...text].slice(0, 100).join("")}... (${sum.toString(16)})`;
  }

  // Results that are wrong in each way that a looser test might miss.
  function wrongResults(value, depth) {
    if (typeof value === "boolean") return [!value];
    if (typeof value === "number") {
      const near = SHARES.map((share) => value + (Math.abs(value) || 1) * share);
      return Number.isInteger(value) ? [value + 1, value - 1, near[4]] : [...near, value - Math.abs(value) * 0.01];
    }
    if (typeof value === "string") {
      const recased = value === value.toUpperCase() ? value.toLowerCase() : value.toUpperCase();
      return [`${value}X`, `X${value}`, recased, `${value} `].filter((other) => other !== value);
    }
    if (value === null || value === undefined) return ["X"];
    if (depth >= DEPTH) return [];
    if (Array.isArray(value)) return wrongLists(value, depth);
    if (!isRecord(value) || value.constructor?.name !== "Object") return [];
    const members = fields(value).slice(0, MEMBERS);
    const others = members.flatMap(([name, member]) => few(member, depth).map((other) => ({ ...value, [name]: other })));
    return [{ ...value, X: 1 }, ...others];
  }

  function wrongLists(list, depth) {
    const others = [[...list, list.length ? list[list.length - 1] : 0]];
    const reversed = [...list].reverse();
    if (key(reversed) !== key(list)) others.push(reversed);
    list.forEach((member, index) => {
      if (index >= MEMBERS - 1 && index < list.length - 1) return;
      for (const other of few(member, depth)) others.push(Object.assign([...list], { [index]: other }));
    });
    return others;
  }

  function few(member, depth) {
    const others = wrongResults(member, depth + 1);
    if (typeof member === "number" && !Number.isInteger(member)) return [others[2], others[4], others[6]];
    return others.slice(0, isPlain(member) ? 1 : MEMBERS);
  }

  function result(mark, value) {
    follow();
    if (chosen.mark === mark && chosen.value === key(value)) return wrongResults(value, 0)[chosen.variant ?? 0];
    const count = results.get(mark) ?? 0;
    if (!isLimited && count < RESULTS_PER_FILE) {
      results.set(mark, count + 1);
      note({ mark, value: key(value), wrong: wrongResults(value, 0).map(key) });
    }
    return value;
  }

  if (!isLimited) watchTexts();
  return {
    hit,
    result,
    wrong: (mark, value) => (hit(mark) ? wrongValue(value, 0) : value),
    // `trial.js` calls these two.
    restart(isAltered) {
      follow();
      choose(isAltered);
    },
    confirm: (id) => note({ who: `${trial} ${id}`, mark: CONFIRMED }),
  };
});
