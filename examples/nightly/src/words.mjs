/** @param {string} text */
export const slug = (text) => text.toLowerCase().replaceAll(" ", "-");

/** @param {string} text */
export const countWords = (text) => text.split(" ").length;
