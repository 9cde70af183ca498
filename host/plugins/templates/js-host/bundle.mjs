export default {
  // Else the bundler warns that it cannot find the host's interfaces.
  external: [/^(alp|wasi):/],
  transform: { inject: { console: decodeURI(new URL("console.js", import.meta.url).pathname) } },
};
