// Records Mocha's results. Mocha takes only one reporter, so this listens to
// the runner beside the project's own.
'use strict';
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const { Results, afterHook, describeError, narrowed, onlyFiles, onlyNames, uncaught } = require('./results.cjs');

const exported = createRequire(fs.realpathSync(process.argv[1]))('mocha');
const Mocha = exported.default || exported;

/**
 * @typedef {import('mocha').Suite} Suite
 * @typedef {import('mocha').Test} Test
 */

/** @type {Map<string, string>} the message of each file that did not load */
const unloaded = new Map();

// A suite can turn bail on for itself.
Mocha.Suite.prototype.bail = function () {
  return arguments.length > 0 ? this : false;
};

// Mocha gives up at the first file that does not load. This goes on with the others.
const { loadFilesAsync } = Mocha.prototype;
Mocha.prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...args) {
  const { files, suite } = this;
  for (const file of files) {
    const suiteCount = suite.suites.length;
    const testCount = suite.tests.length;
    this.files = [file];
    try {
      await loadFilesAsync.apply(this, args);
    } catch (error) {
      console.error(`${file} did not load:`, error);
      unloaded.set(path.resolve(file), describeError(error));
      suite.suites.length = suiteCount;
      suite.tests.length = testCount;
      this.ui(this.options.ui); // Otherwise a describe that threw would stay open.
    }
  }
  this.files = files;
  this.lazyLoadFiles(true);
};

/**
 * @param {Suite} suite
 * @param {(test: Test) => boolean} wanted
 */
function prune(suite, wanted) {
  suite.tests = suite.tests.filter(wanted);
  for (const inner of suite.suites) prune(inner, wanted);
}

/** @param {import('mocha').Runner} runner */
function record(runner) {
  const filter = runner._grep.source === '.*' ? '' : `${runner._invert ? 'not ' : ''}${runner._grep}`;
  const results = new Results(filter);
  /** @type {Map<Test, {kind?: import('./results.cjs').Kind, message?: string, duration?: number}>} */
  const outcomes = new Map();
  // This comes before Mocha drops the tests that an .only leaves out.
  runner.suite.eachTest((test) => {
    const selected = runner._grep.test(test.fullTitle()) !== Boolean(runner._invert);
    outcomes.set(test, selected ? {} : { kind: 'filtered' });
  });
  const outcomeOf = (/** @type {Test} */ test) => {
    const original = test.retriedTest?.() || test;
    if (!outcomes.has(original)) outcomes.set(original, {});
    return outcomes.get(original);
  };
  const finish = (/** @type {Test} */ test, /** @type {'passed'|'skipped'} */ kind) => {
    if (outcomeOf(test).kind !== 'failed') Object.assign(outcomeOf(test), { kind, duration: test.duration });
  };
  runner.on('pass', (test) => finish(test, 'passed'));
  runner.on('pending', (test) => finish(test, 'skipped'));
  runner.on('fail', (failed, error) => {
    const message = describeError(error);
    if (failed.type === 'test') {
      const earlier = outcomeOf(failed).message;
      Object.assign(outcomeOf(failed), { kind: 'failed', message: earlier ? `${earlier}\n${message}` : message, duration: failed.duration });
    } else if (failed.type === 'hook') {
      const hook = /"(?:before|after) (?:all|each)" hook/.exec(failed.title)?.[0] || afterHook;
      results.add('failed', failed.parent.file || undefined, [...failed.parent.titlePath(), hook], message);
      // The tests that the hook kept from running must run once it is fixed.
      failed.parent.eachTest((test) => {
        if (!outcomeOf(test).kind && !test.isPending()) Object.assign(outcomeOf(test), { kind: 'failed', message });
      });
    } else {
      results.add('failed', undefined, [uncaught], message);
    }
  });
  runner.once('end', () => {
    for (const [file, message] of unloaded) results.add('unloaded', file, [], message);
    for (const [test, { kind = 'skipped', message, duration }] of outcomes) {
      results.add(kind === 'skipped' && !test.body ? 'todo' : kind, test.file, test.titlePath(), message, duration);
    }
    results.end();
    runner.failures += unloaded.size;
  });
}

// Only the first run is the command's. A later one was started by a test.
const { run } = Mocha.Runner.prototype;
Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...args) {
  Mocha.Runner.prototype.run = run;
  Mocha.prototype.loadFilesAsync = loadFilesAsync;
  if (narrowed) {
    const names = new RegExp(onlyNames);
    prune(this.suite, (test) => onlyFiles.includes(path.resolve(test.file || '')) && names.test(test.title));
    this.grep(/.*/, false);
  }
  // With --delay, the tests are declared later.
  if (this._delay) this.suite.prependOnceListener('run', () => record(this));
  else record(this);
  return run.apply(this, args);
};
