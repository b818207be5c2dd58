// The reporter for Vitest. It prints nothing.
'use strict';
const { Results, afterHook, describeError, narrowed, onlyFiles, onlyNames, uncaught } = require('./results.cjs');

/**
 * @typedef {object} Task a file, a suite or a test
 * @property {string} name
 * @property {string} mode
 * @property {string} [filepath]
 * @property {Task[]} [tasks]
 * @property {{state: string, duration?: number, errors?: Error[]}} [result]
 *
 * @typedef {object} Project
 * @property {{bail?: number, testNamePattern?: RegExp, snapshotOptions: object}} config
 * @property {(...args: unknown[]) => Promise<{testFiles?: string[]}>} globTestFiles
 */

/**
 * @param {Task} task
 * @returns {string}
 */
function messageOf(task) {
  return (task.result?.errors || []).map(describeError).join('\n');
}

module.exports = class Reporter {
  /** @param {Project & {projects: Project[]}} vitest */
  onInit(vitest) {
    for (const { config } of [vitest, ...vitest.projects]) {
      config.bail = 0;
      config.snapshotOptions.updateSnapshot = 'none';
      if (narrowed) Object.assign(config, { testNamePattern: onlyNames ? new RegExp(onlyNames) : undefined, passWithNoTests: true, shard: undefined });
    }
    for (const project of narrowed ? vitest.projects : []) {
      const globTestFiles = project.globTestFiles.bind(project);
      project.globTestFiles = async (...args) => {
        const found = await globTestFiles(...args);
        return found.testFiles ? { ...found, testFiles: found.testFiles.filter((file) => onlyFiles.includes(file)) } : found;
      };
    }
    this.selected = vitest.config.testNamePattern;
    this.results = new Results(this.selected?.source || '');
  }

  /**
   * Vitest 3 and later call this.
   * @param {{task: Task}[]} modules
   * @param {Error[]} errors
   */
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  /**
   * Vitest 3 and earlier call this.
   * @param {Task[]} files
   * @param {Error[]} errors
   */
  onFinished(files = [], errors = []) {
    if (this.ended) return;
    this.ended = true;
    for (const file of files) {
      if (file.tasks.length === 0 && messageOf(file)) this.results.add('unloaded', file.filepath, [], messageOf(file));
      else this.addSuite(file, file.filepath, [], '');
    }
    for (const error of errors) this.results.add('failed', undefined, [uncaught], describeError(error));
    this.results.end();
  }

  /**
   * @param {Task} suite
   * @param {string} file
   * @param {string[]} titles
   * @param {string} outerFailure the message of a hook that failed around this suite
   */
  addSuite(suite, file, titles, outerFailure) {
    const failure = messageOf(suite) || outerFailure;
    for (const task of suite.tasks) {
      const own = [...titles, task.name];
      if (task.tasks) this.addSuite(task, file, own, failure);
      else this.results.add(this.kindOf(task, own, failure), file, own, messageOf(task) || failure, task.result?.duration);
    }
    if (messageOf(suite)) this.results.add('failed', file, [...titles, afterHook], messageOf(suite));
  }

  /**
   * @param {Task} test
   * @param {string[]} titles
   * @param {string} hookFailure
   * @returns {import('./results.cjs').Kind}
   */
  kindOf(test, titles, hookFailure) {
    const state = test.result?.state;
    if (state === 'pass') return 'passed';
    if (state === 'fail') return 'failed';
    if (test.mode === 'todo') return 'todo';
    if (this.selected && !this.selected.test(titles.join(' ')) && !this.selected.test(titles.join(' > '))) return 'filtered';
    if (test.mode === 'skip' || (state === 'skip' && !hookFailure)) return 'skipped';
    return 'failed'; // It should have run, but a hook failed or its worker died.
  }
};
