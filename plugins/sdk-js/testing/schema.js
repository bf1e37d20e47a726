// Checks a value against the JSON Schema keywords that plugins commonly use.

/** @param {unknown} value */
const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const isWhole = Number.isInteger;

/**
 * Whether a value keeps each rule: those for any value, and then by its type.
 * @type {Record<string, Record<string, (rule: any, value: any) => boolean>>}
 */
const KEYWORDS = {
  any: {
    type: (rule, value) =>
      [rule].flat().some((it) => it === typeOf(value) || (it === "integer" && isWhole(value))),
    enum: (rule, value) => rule.includes(value),
    anyOf: (rule, value) => rule.some((/** @type {any} */ option) => !mismatch(option, value)),
  },
  number: { minimum: (rule, value) => value >= rule, maximum: (rule, value) => value <= rule },
  string: {
    minLength: (rule, value) => [...value].length >= rule,
    maxLength: (rule, value) => [...value].length <= rule,
    pattern: (rule, value) => new RegExp(rule, "u").test(value),
  },
  array: {
    minItems: (rule, value) => value.length >= rule,
    maxItems: (rule, value) => value.length <= rule,
    uniqueItems: (rule, value) => !rule || new Set(value.map(JSON.stringify)).size === value.length,
  },
  object: {
    required: (rule, value) => rule.every((/** @type {string} */ it) => Object.hasOwn(value, it)),
  },
};

/**
 * The first rule that the value breaks, with its place.
 * @param {any} schema
 * @param {any} value
 * @returns {string | undefined}
 */
export function mismatch(schema, value, path = "") {
  if (!schema) return undefined;
  const type = typeOf(value);
  for (const [keyword, holds] of Object.entries({ ...KEYWORDS.any, ...KEYWORDS[type] })) {
    if (keyword in schema && !holds(schema[keyword], value)) {
      return `\`${path || "/"}\` breaks the rule ${keyword}: ${JSON.stringify(schema[keyword])}`;
    }
  }
  for (const [place, part] of type === "array" || type === "object" ? Object.entries(value) : []) {
    const rules =
      type === "array" ? schema.items : (schema.properties?.[place] ?? schema.additionalProperties);
    const fault = mismatch(rules, part, `${path}/${place}`);
    if (fault) return fault;
  }
  return undefined;
}
