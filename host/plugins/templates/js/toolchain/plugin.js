// Lets every sandbox write one tool's caches.

const PRESET = "{{name}}";

/** @returns {string[]} */
export function names() {
  return [PRESET];
}

/**
 * @param {string} name
 * @param {string} config
 * @returns {import("alp:plugin/presets@0.1.2").Preset}
 */
export function resolve(name, config) {
  if (name !== PRESET) throw `there is no preset \`${name}\``;
  return {
    name,
    caches: JSON.parse(config).caches,
    readOnly: [],
    buildDirectories: [],
    variables: [],
    keptVariables: [],
    markers: [],
  };
}
