// The two ways in which the test board says no.

/** The plugin broke a rule, for which the real board answers `plugin_failed`. */
export class PluginFailed extends Error {
  name = "PluginFailed";
}

/** @param {unknown} condition @param {string} rule @returns {asserts condition} */
export function ensure(condition, rule) {
  if (!condition) throw new PluginFailed(rule);
}

/** A `failure`, as a host function throws it. @param {string} code @param {string} message */
export const failure = (code, message) =>
  Object.assign(new Error(message), { payload: { code, message } });
