package jssource

import (
	"slices"
	"strings"
	"testing"
)

var declarations = map[string][]string{
	"\ufeff#!/usr/bin/env node\r\ntest('a', () => {})\r\nit(`b`, async function () {})":                       {"a", "b"},
	`describe("d", () => { it('it\'s', () => 1); describe.skip('e', () => { it('x', () => {}) }) })`:          {"d > it's"},
	"import { test as check } from 'node:test'; check('a', { timeout: 1 }, (t): void => {})":                  {"a"},
	"it('a', () => <p id='x'>don't {list.map((x) => <b>{x}</b>)}</p>); it('b', () => /['(]/.test(1 / 2))":     {"a", "b"},
	"const same = <T,>(x: T) => x!; // it('x', () => {})\nit('a', () => `${'}'}`)":                            {"a"},
	"if (a) it('x', () => {}); a && it('x', () => {}); for (;;) { it('x', () => {}) }":                        nil,
	"it.skip('x', () => {}); it.todo('x'); it('x'); it('x', { skip: a }, () => {}); it('x', (t) => t.skip())": nil,
	"it.each([1])('x', () => {}); it(`x${a}`, () => {}); it('x' + a, () => {}); it.skipIf(a)('x', () => {})":  nil,
	"describe('d', () => { if (a) { return } it('x', () => {}) })":                                            nil,
	"describe('d', () => { before(function () { this.skip() }); it('x', () => {}) })":                         nil,
	"it.only('y', () => {}); it('x', () => {})":                                                               nil,
	"const it = a ? test : test.skip; it('x', () => {})":                                                      nil,
	"it('x', () => {": nil,
}

func TestDeclared(t *testing.T) {
	for source, want := range declarations {
		if got := Parse("a.tsx", []byte(source)).Declared(); !slices.Equal(got, want) {
			t.Errorf("%s\ngot %q, want %q", source, got, want)
		}
	}
}

func TestSomeTestsCannotHoldACanary(t *testing.T) {
	for _, source := range []string{"it.failing('a', () => {})", "it('a', elsewhere)", "it('a', wrap(() => {}))", "it('b', () => {})"} {
		if _, _, ok := Parse("a.js", []byte(source)).PlantInside("a", NewCanary(Jest, [32]byte{})); ok {
			t.Errorf("planted in %s", source)
		}
	}
}

func FuzzPlant(f *testing.F) {
	for source := range declarations {
		f.Add(source)
	}
	f.Add(strings.Repeat("<a b={", 100))
	f.Add("const { ok } = require('assert'); it('a', () => { ok(1); expect(1).not.toBe(2); a.should.be.ok })")
	f.Fuzz(func(t *testing.T, source string) {
		file := Parse("a.jsx", []byte(source))
		canary := NewCanary(Node, [32]byte{})
		file.PlantBeside(canary)
		for _, name := range file.Declared() {
			if data, _, ok := file.PlantInside(name, canary); ok && len(Parse("a.jsx", data).tokens) == 0 {
				t.Errorf("the planted file cannot be read:\n%s", data)
			}
		}
	})
}
