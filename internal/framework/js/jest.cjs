// Changes Jest's settings after it has read them. That keeps the project's own
// reporters, and also works where another tool, such as react-scripts, runs Jest.
'use strict';
const Module = require('node:module');
const path = require('node:path');

/**
 * @typedef {object} Configs
 * @property {{reporters?: [string, object][], watch: boolean, onlyChanged: boolean}} globalConfig
 * @property {{testPathIgnorePatterns: string[]}[]} configs
 */

/**
 * @param {Configs} read
 * @returns {Configs}
 */
function adjust(read) {
  const { escapeRegExp, narrowed, onlyFiles, onlyNames } = require('./results.cjs');
  const own = read.globalConfig;
  const globalConfig = {
    ...own,
    reporters: [...(own.reporters || [['default', {}]]), [path.join(__dirname, 'reporter.cjs'), {}]],
    bail: 0,
    watch: false,
    watchAll: false,
    onlyChanged: own.onlyChanged && !own.watch,
    updateSnapshot: 'none',
  };
  if (!narrowed) return { ...read, globalConfig };
  const others = `^(?!(?:${onlyFiles.map(escapeRegExp).join('|')})$)`;
  return {
    ...read,
    globalConfig: { ...globalConfig, testNamePattern: onlyNames || undefined, passWithNoTests: true, collectCoverage: false, shard: undefined },
    configs: read.configs.map((config) => ({ ...config, testPathIgnorePatterns: [...config.testPathIgnorePatterns, others] })),
  };
}

/**
 * @param {string} _script
 * @param {() => void} detach
 */
module.exports = function attach(_script, detach) {
  const load = Module._load;
  Module._load = function (/** @type {string} */ request, /** @type {unknown[]} */ ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== 'jest-config') return loaded;
    const readConfigs = async (/** @type {object} */ argv, /** @type {unknown[]} */ ...more) => {
      detach();
      // With either of these on its command line, Jest never sets its exit code.
      Object.assign(argv, { watch: false, watchAll: false });
      return adjust(await loaded.readConfigs(argv, ...more));
    };
    return Object.create(loaded, { readConfigs: { value: readConfigs } });
  };
};
