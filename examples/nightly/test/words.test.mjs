import assert from "node:assert";
import test from "node:test";
import { countWords, slug } from "../src/words.mjs";

test("slug joins words", () => assert.equal(slug("Two words"), "two-words"));
test("countWords counts them", () => assert.equal(countWords("Two words"), 2));
