// Every Node process of the command loads this file first. It finds the test
// runner among them and adds the reporter. The runner's own children do not load
// it, so a test that starts a runner is not counted.
'use strict';
const { ChildProcess } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const settings = require('./settings.json');

const shimDir = path.join(__dirname, 'bin');
const linter = /\/node_modules\/(eslint|prettier|standard|semistandard|ts-standard|xo|tslint|jshint|oxlint|dprint|@biomejs\/biome)\//;

/**
 * @param {string} list a value of PATH
 * @returns {string}
 */
function withoutShim(list) {
  return list.split(':').filter((dir) => dir !== shimDir).join(':');
}

/** Gives this process's children the environment that the project meant them to have. */
function detach() {
  process.env.PATH = withoutShim(process.env.PATH || '');
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || '').split(settings.option).join('').trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
}

/** Keeps the node shim first on PATH, where Yarn would put a node of its own. */
function keepShimFirst() {
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (/** @type {{envPairs?: string[]}} */ options) {
    options.envPairs = options.envPairs?.map((pair) =>
      pair.startsWith('PATH=') && pair.includes(shimDir) ? `PATH=${shimDir}:${withoutShim(pair.slice(5))}` : pair);
    return spawn.call(this, options);
  };
}

if (require('node:worker_threads').isMainThread) {
  const script = fs.existsSync(process.argv[1] || '') ? fs.realpathSync(process.argv[1]) : '';
  // A linter would refuse a canary's code, and would only slow a narrowed run.
  if (settings.noLint && linter.test(script)) process.exit(0);
  keepShimFirst();
  require('./attach.cjs')(script, detach);
}
