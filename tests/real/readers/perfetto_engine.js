// usage: node perfetto_engine.js FOLDER
// Runs the web worker of Perfetto's UI in Node, with its message port joined to stdin and stdout.
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const read = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));

// Just enough of a worker's world. Its only request is for the engine, which is a local file.
globalThis.self = globalThis;
globalThis.location = {href: 'worker:engine'};
globalThis.WorkerGlobalScope = class {};
globalThis.XMLHttpRequest = class {
  open(method, name) {
    this.response = read(name);
  }
  send() {}
};
console.log = console.error;

// With `process` in sight, the bundle would take itself to be in Node.
vm.runInThisContext(`(function (process) {${read('engine_bundle.js')}\n})`)();

const port = {postMessage: (bytes) => process.stdout.write(bytes)};
self.onmessage({data: port});
process.stdin.on('data', (bytes) => port.onmessage({data: bytes}));
