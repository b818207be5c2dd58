// The reporter for Jest. It prints nothing.
'use strict';
const { Results, afterHook, describeError } = require('./results.cjs');

/**
 * @typedef {object} TestResult
 * @property {string[]} ancestorTitles
 * @property {string} title
 * @property {string} fullName
 * @property {string} status
 * @property {string[]} failureMessages
 * @property {number} [duration]
 */

module.exports = class Reporter {
  /** @param {{testNamePattern?: string}} globalConfig */
  constructor({ testNamePattern = '' }) {
    this.selected = new RegExp(testNamePattern, 'i');
    this.results = new Results(testNamePattern);
  }

  /**
   * @param {{path: string}} file
   * @param {{testResults: TestResult[], testExecError?: Error, failureMessage?: string}} result
   */
  onTestResult(file, { testResults, testExecError, failureMessage }) {
    for (const test of testResults) {
      let kind = ['passed', 'failed', 'todo'].includes(test.status) ? test.status : 'skipped';
      if (kind === 'skipped' && !this.selected.test(test.fullName)) kind = 'filtered';
      this.results.add(kind, file.path, [...test.ancestorTitles, test.title], test.failureMessages.join('\n'), test.duration);
    }
    if (!testExecError) return;
    const message = describeError(testExecError) || failureMessage;
    if (testResults.length > 0) this.results.add('failed', file.path, [afterHook], message);
    else this.results.add('unloaded', file.path, [], message);
  }

  onRunComplete() {
    this.results.end();
  }
};
