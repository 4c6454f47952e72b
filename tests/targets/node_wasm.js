// Gives a WebAssembly function that calls `callback` with its argument, through another.
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const passTo = index => [6, 0, 0x20, 0, 0x10, index, 0x0b];
const compiled = new WebAssembly.Module(new Uint8Array([
    0,
    0x61,
    0x73,
    0x6d,
    1,
    0,
    0,
    0,
    ...section(1, 1, 0x60, 1, 0x7f, 1, 0x7f), // one type, from i32 to i32
    ...section(2, 1, 1, 0x6a, 1, 0x63, 0, 0), // import j.c
    ...section(3, 2, 0, 0),
    ...section(7, 1, 1, 0x66, 0, 2), // export f
    ...section(10, 2, ...passTo(0), ...passTo(1)),
]));

module.exports = callback => new WebAssembly.Instance(compiled, {j : {c : callback}}).exports.f;
