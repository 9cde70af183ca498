// CMake, with a ccache that stays warm from one workspace to the next.

/** @returns {string[]} */
export function names() {
  return ["cmake"];
}

/**
 * @param {string} name
 * @returns {import("alp:plugin/presets@0.1.2").Preset}
 */
export function resolve(name) {
  const variables = {
    CCACHE_DIR: "{home}/.cache/ccache",
    // Paths below it count as relative, so another checkout's objects are hits.
    CCACHE_BASEDIR: "{workspace}",
    CMAKE_C_COMPILER_LAUNCHER: "ccache",
    CMAKE_CXX_COMPILER_LAUNCHER: "ccache",
  };
  return {
    name,
    caches: ["~/.cache/ccache"],
    readOnly: ["~/.cache/ccache/ccache.conf"],
    buildDirectories: ["build", "cmake-build-*"].map((path) => ({ path, redirect: [] })),
    variables: Object.entries(variables).map(([name, value]) => ({ name, value })),
    keptVariables: ["CC", "CXX", "CMAKE_PREFIX_PATH"],
    markers: ["CMakeLists.txt"],
  };
}

/**
 * @param {string} _name
 * @param {string} config
 * @returns {import("alp:plugin/project-needs@0.1.2").Needs}
 */
export function needsOf(_name, config) {
  return {
    directories: ["vcpkg_installed"],
    manifests: ["vcpkg.json"],
    installs: [{ marker: "vcpkg.json", locked: true, command: "vcpkg install" }],
    relocatable: true,
    buildCaches: [],
    hosts: JSON.parse(config).hosts,
  };
}
