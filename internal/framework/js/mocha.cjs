// Adds the reporter to Mocha's command line, as a module that it must load.
'use strict';
const path = require('node:path');

/**
 * @param {string} script
 * @param {() => void} detach
 */
module.exports = function attach(script, detach) {
  if (!/\/mocha\/bin\/_?mocha(\.c?js)?$/.test(script)) return;
  detach();
  const args = process.argv.slice(2).filter((arg) => !/^(-[bwp]|--(bail|watch|parallel)(=.*)?)$/.test(arg));
  const added = ['--no-bail', '--no-watch', '--no-parallel', `--require=${path.join(__dirname, 'reporter.cjs')}`];
  args.splice(args.includes('--') ? args.indexOf('--') : args.length, 0, ...added);
  process.argv.splice(2, Infinity, ...args);
};
