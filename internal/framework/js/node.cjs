// Starts node:test again with the reporter added. Node reads its options before
// any preload, so they cannot be changed in place.
'use strict';
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const importsNodeTest = /(?:from|require\()\s*['"]node:test['"]/;

/**
 * Removes an option that takes a value.
 * @param {string[]} args
 * @param {string} name
 * @returns {string[]} its values
 */
function take(args, name) {
  const values = [];
  for (let i = 0; i < args.length; ) {
    if (args[i] === name) values.push(args.splice(i, 2)[1]);
    else if (args[i].startsWith(`${name}=`)) values.push(args.splice(i, 1)[0].slice(name.length + 1));
    else i++;
  }
  return values;
}

/**
 * @param {string} file
 * @param {string} target a file, a folder or a glob
 * @returns {boolean}
 */
function selects(target, file) {
  const absolute = path.resolve(target);
  return file === absolute || file.startsWith(`${absolute}/`) || Boolean(path.matchesGlob?.(file, absolute));
}

/**
 * @param {string} script
 * @param {() => void} detach
 */
module.exports = function attach(script, detach) {
  const isRunner = process.execArgv.includes('--test');
  const isTestFile = () => /\.[cm]?[jt]sx?$/.test(script) && !script.includes('/node_modules/') &&
    fs.statSync(script).isFile() && importsNodeTest.test(fs.readFileSync(script, 'utf8'));
  if (process.env.NODE_TEST_CONTEXT || !(isRunner || isTestFile())) return;
  detach();
  const { narrowed, onlyFiles, onlyNames } = require('./results.cjs');

  const unwanted = /^--(watch|watch-preserve-output|test-update-snapshots|test-bail)$/;
  const options = process.execArgv.filter((option) => !unwanted.test(option));
  const inherited = (process.env.NODE_OPTIONS?.match(/(?:"(?:\\.|[^"\\])*"|\S)+/g) || []).filter((option) => !unwanted.test(option));
  const takeBoth = (/** @type {string} */ name) => [...take(inherited, name).map((v) => v.replace(/^"(.*)"$/, '$1')), ...take(options, name)];
  takeBoth('--watch-path');
  const reporters = takeBoth('--test-reporter');
  const destinations = takeBoth('--test-reporter-destination');
  if (reporters.length === 0) reporters.push('spec');
  if (destinations.length === 0) destinations.push('stdout');
  const added = [
    ...[...reporters, path.join(__dirname, 'reporter.cjs')].map((name) => `--test-reporter=${name}`),
    ...[...destinations, 'stderr'].map((name) => `--test-reporter-destination=${name}`),
  ];

  let targets = process.argv.slice(1);
  if (narrowed) {
    if (isRunner) targets = onlyFiles.filter((file) => (targets.length ? targets : ['.']).some((target) => selects(target, file)));
    if (targets.length === 0) process.exit(0);
    for (const name of ['--test-name-pattern', '--test-skip-pattern', '--test-shard']) takeBoth(name);
    if (onlyNames) added.push(`--test-name-pattern=${onlyNames}`);
  }
  if (process.env.NODE_OPTIONS) process.env.NODE_OPTIONS = inherited.join(' ');
  const { status, signal, error } = spawnSync(process.execPath, [...added, ...options, ...targets], { stdio: 'inherit' });
  if (error) throw error;
  if (signal) process.kill(process.pid, signal);
  process.exit(status ?? 1);
};
