// The reporter for node:test. It prints nothing.
'use strict';
const path = require('node:path');
const { fileURLToPath } = require('node:url');
const { Results, afterHook, describeError } = require('./results.cjs');

const options = `${process.env.NODE_OPTIONS || ''} ${process.execArgv.join(' ')}`;
const filter = options.match(/--test-only|--test-(?:name|skip)-pattern[= ].*?(?= --|$)/g) || [];
const results = new Results(filter.join(' '));
const filteredOut = /^test name does not match pattern$|^'only' option not set$/;
const maxStderrLength = 65536;

/**
 * @typedef {object} EventData
 * @property {string} name
 * @property {number} nesting
 * @property {string} [file]
 * @property {string} [message]
 * @property {string|boolean} [skip]
 * @property {string|boolean} [todo]
 * @property {{type?: string, duration_ms: number, error?: Error & {failureType?: string}}} details
 */

/**
 * @param {EventData} data
 * @returns {string|undefined}
 */
function fileOf({ file }) {
  return file?.startsWith('file:') ? fileURLToPath(file) : file && path.resolve(file);
}

/** @param {AsyncIterable<{type: string, data: EventData}>} events */
module.exports = async function* report(events) {
  /** @type {EventData[]} the suites and tests around the one being reported */
  const open = [];
  /** @type {Map<string|undefined, string>} */
  const stderr = new Map();
  for await (const { type, data } of events) {
    if (type === 'test:stderr') {
      const earlier = stderr.get(fileOf(data)) || '';
      if (earlier.length < maxStderrLength) stderr.set(fileOf(data), earlier + data.message);
    }
    if (type === 'test:start') open.splice(data.nesting, Infinity, data);
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const chain = [...open.slice(0, data.nesting), data];
    const file = fileOf(chain[0]);
    const titles = chain.map((test) => test.name);
    const { error, duration_ms: milliseconds } = data.details;
    const failed = type === 'test:fail';
    const message = failed ? describeError(error?.cause ?? error) : '';
    if (data.nesting === 0 && path.resolve(data.name) === file) {
      // Node reports a file as if it were a test when it has none, or crashes.
      results.add(failed ? 'unloaded' : 'empty', file, [], failed ? stderr.get(file) || message : '');
    } else if (data.details.type === 'suite') {
      if (error?.failureType === 'hookFailed') results.add('failed', file, [...titles, afterHook], message);
      else if (failed && !/^(subtestsFailed|cancelledByParent)$/.test(error?.failureType)) results.add('unloaded', file, [], message);
    } else if (data.todo !== undefined && data.todo !== false) {
      results.add('todo', file, titles);
    } else if (!failed && data.skip !== undefined && data.skip !== false) {
      results.add(filteredOut.test(String(data.skip)) ? 'filtered' : 'skipped', file, titles, data.skip === true ? '' : data.skip);
    } else {
      results.add(failed ? 'failed' : 'passed', file, titles, message, milliseconds);
    }
  }
  results.end();
};
