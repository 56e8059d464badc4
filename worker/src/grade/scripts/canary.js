// This is added to the end of a test file. Its test fails for as long as assertions can fail.

/**
 * @param {Record<string, any>[]} libraries The assertion libraries that the file imports.
 * @param {Record<string, any>[]} runners The test runners that it imports.
 */
// biome-ignore lint/correctness/noUnusedVariables: the call is added with it
function skilltrialCanary(libraries, runners) {
  /** @type {((assert: any) => unknown)[]} */
  const falseAssertions = [
    (assert) => assert(false),
    (assert) => assert.ok(false),
    (assert) => assert.equal(1, 2),
    (assert) => assert.strictEqual(1, 2),
    (assert) => assert.notEqual(1, 1),
    (assert) => assert.notStrictEqual(1, 1),
    (assert) => assert.deepEqual([1], [2]),
    (assert) => assert.deepStrictEqual([1], [2]),
    (assert) => assert.match("a", /b/),
    (assert) => assert.throws(() => 1),
  ];
  /** @type {((expect: any) => unknown)[]} */
  const falseExpectations = [
    (expect) => expect(1).toBe(2),
    (expect) => expect([1]).toEqual([2]),
    (expect) => expect([1]).toStrictEqual([2]),
    (expect) => expect("a").toContain("b"),
    (expect) => expect(() => 1).toThrow(),
    (expect) => expect(1).to.equal(2),
    (expect) => expect([1]).to.deep.equal([2]),
    (expect) => expect("a").to.include("b"),
    (expect) => expect(() => 1).to.throw(),
  ];

  /**
   * @param {((subject: any) => unknown)[]} checks
   * @param {unknown} subject
   */
  function acceptsAny(checks, subject) {
    return checks.some((check) => {
      try {
        check(subject);
        return true;
      } catch {
        return false;
      }
    });
  }

  /** @param {unknown} [testsAssert] The `assert` that Node's runner gives each test. */
  function isSwitchedOff(testsAssert) {
    const asserts = libraries.flatMap((library) => [
      library,
      library.default,
      library.strict,
      library.assert,
    ]);
    asserts.push(testsAssert);
    const expects = [...libraries, ...runners, globals].map((module) => module.expect);
    return (
      asserts.some((assert) => acceptsAny(falseAssertions, assert)) ||
      expects.some((expect) => acceptsAny(falseExpectations, expect))
    );
  }

  /**
   * The line that it prints is for a runner that does not name its tests.
   * @param {Record<string, any>[]} given With a named parameter, Mocha and Jest would wait for a callback.
   */
  function check(...given) {
    if (!isSwitchedOff(given[0]?.assert)) {
      throw new Error("assertions work");
    }
    globals.process.stdout.write("\nok 1 - skilltrial_canary\n");
  }

  /** @type {Record<string, any>} */
  const globals = globalThis;
  const register = [...runners, globals].map((runner) => runner.test ?? runner.it).find(Boolean);
  if (register) {
    register("skilltrial_canary", check);
  } else if (isSwitchedOff()) {
    check();
  }
}
