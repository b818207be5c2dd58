// Adds the reporter to Vitest's command line. The reporter changes the other settings.
'use strict';
const path = require('node:path');

/**
 * @param {string} script
 * @param {() => void} detach
 */
module.exports = function attach(script, detach) {
  if (!/\/vitest\/(vitest\.mjs|dist\/cli\.js)$/.test(script)) return;
  detach();
  const args = process.argv.slice(2).filter((arg) => !/^(-w|--(no-)?(watch|run)(=.*)?|--ui|--open)$/.test(arg));
  if (args[0] === 'watch' || args[0] === 'dev') args[0] = 'run';
  const added = ['--run', `--reporter=${path.join(__dirname, 'reporter.cjs')}`];
  if (!args.some((arg) => arg.startsWith('--reporter'))) added.push('--reporter=default');
  args.splice(args.includes('--') ? args.indexOf('--') : args.length, 0, ...added);
  process.argv.splice(2, Infinity, ...args);
};
