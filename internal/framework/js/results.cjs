// Writes the results of one runner process, as one JSON object on each line.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { stripVTControlCharacters } = require('node:util');
const settings = require('./settings.json');

// Tests may replace these, and some runners share a process with their tests.
const { writeFileSync } = fs;
const { stringify } = JSON;

const top = fs.realpathSync(settings.top);
const maxMessageLength = 4096;

/** @typedef {'passed'|'failed'|'skipped'|'todo'|'filtered'|'unloaded'|'empty'} Kind */

/**
 * @param {string} text
 * @returns {string} the text without the checkout's own path
 */
function portable(text) {
  return text.split(`file://${top}/`).join('').split(`${top}/`).join('').split(`${settings.top}/`).join('');
}

/**
 * Keeps whole lines only, because half of a secret could not be masked.
 * @param {string} text
 * @returns {string}
 */
function shorten(text) {
  let kept = '';
  for (const line of portable(stripVTControlCharacters(text)).split('\n')) {
    if (kept.length + line.length < maxMessageLength) kept += `${line}\n`;
  }
  return kept.trim();
}

class Results {
  /** @param {string} filter how the command selects tests by name, if it does */
  constructor(filter) {
    const name = `${String(process.hrtime.bigint()).padStart(20, '0')}-${process.pid}.jsonl`;
    this.fd = fs.openSync(path.join(settings.out, name), 'wx');
    this.count = 0;
    this.write({ kind: 'start', filter });
  }

  /** @param {object} record */
  write(record) {
    writeFileSync(this.fd, `${stringify(record)}\n`);
  }

  /**
   * @param {Kind} kind
   * @param {string|undefined} file
   * @param {string[]} titles of the enclosing suites, and then of the test
   * @param {string} [message]
   * @param {number} [milliseconds]
   */
  add(kind, file, titles, message = '', milliseconds = 0) {
    this.count++;
    this.write({
      kind,
      file: file ? path.relative(top, file) : '',
      name: portable(titles.map((title) => String(title).trim() || '<anonymous>').join(' > ')),
      message: message && shorten(message),
      seconds: Math.round(milliseconds) / 1000 || 0,
    });
  }

  end() {
    this.write({ kind: 'end', count: this.count });
  }
}

/**
 * @param {unknown} thrown
 * @returns {string} its message, and then its stack
 */
function describeError(thrown) {
  const { message, stack } = Object(thrown);
  if (typeof stack !== 'string') return typeof message === 'string' ? message : require('node:util').inspect(thrown);
  return typeof message !== 'string' || stack.includes(message) ? stack : `${message}\n${stack}`;
}

/**
 * @param {string} text
 * @returns {string} a regular expression for exactly that text
 */
function escapeRegExp(text) {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
}

/** @type {{file: string, title: string}[]} a test without a title stands for its whole file */
const only = settings.only;

module.exports = {
  Results,
  describeError,
  escapeRegExp,
  narrowed: only.length > 0,
  /** The files that a narrowed run must run. */
  onlyFiles: [...new Set(only.map((test) => path.resolve(top, test.file)))],
  /** A regular expression for the names that a narrowed run must run. */
  onlyNames: only.every((test) => test.title) ? `(?:${only.map((test) => escapeRegExp(test.title)).join('|')})\\s*$` : '',
  // These names mark an entry as one that is gone once its cause is fixed.
  afterHook: '"after all" hook',
  uncaught: 'Uncaught error outside test suite',
};
