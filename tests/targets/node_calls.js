// Makes short calls of every kind, so that samples fall in prologues, epilogues, builtins and
// transitions. A function a_b_c is called only by a_b. Fresh copies keep all of V8's tiers in use.
// Takes the path of node_addon.c's library.
const fs = require("fs");
const vm = require("vm");

const addon = {
    exports : {}
};
process.dlopen(addon, process.argv[2]);

function program(relay, wasm)
{
    const list = [ 3, 1, 2 ];
    const pattern = /(\d+)-(\w+)/;
    function run_plain_a_b(x)
    {
        return x + 1;
    }
    function run_plain_a(x)
    {
        return run_plain_a_b(x, 1, 2) + run_plain_a_b(x);
    }
    function run_plain(x)
    {
        return run_plain_a(x) + run_plain_a(x + 1);
    }
    function run_builtin_each(x)
    {
        return x * 2;
    }
    function run_builtin_order(a, b)
    {
        return a - b;
    }
    function run_builtin()
    {
        return list.map(run_builtin_each).sort(run_builtin_order)[0];
    }
    function run_spread_all(...values)
    {
        return values.length;
    }
    function run_spread()
    {
        return run_spread_all(...list) + run_spread_all.apply(null, list);
    }
    function run_new_item(x)
    {
        this.x = x;
    }
    function run_new(x)
    {
        return new run_new_item(x).x;
    }
    function* run_generator_items()
    {
        yield 1;
    }
    function run_generator()
    {
        return run_generator_items().next().value;
    }
    function run_regexp(x)
    {
        return pattern.exec(`order ${x}-abcdefgh`).length;
    }
    function run_addon_back()
    {
        return 1;
    }
    function run_addon()
    {
        return relay(run_addon_back);
    }
    function run_wasm_back(x)
    {
        return x + 1;
    }
    const throughWasm = wasm(run_wasm_back);
    function run_wasm(x)
    {
        return throughWasm(x);
    }
    function run_catch_throw(x)
    {
        throw x;
    }
    function run_catch(x)
    {
        try {
            return run_catch_throw(x);
        } catch (thrown) {
            return thrown;
        }
    }
    return function run(x) {
        return run_plain(x) + run_builtin() + run_spread() + run_new(x) + run_generator() +
               run_regexp(x) + run_addon() + run_wasm(x) + (x % 16 ? 0 : run_catch(x));
    };
}

function drive(run, rounds)
{
    for (let i = 0; i < rounds; i++)
        run(i);
    // Numbers of another kind have the optimized code thrown away.
    for (let i = 0; i < rounds / 10; i++)
        run(i + 0.5);
}

for (let copy = 0;; copy++) {
    const make = vm.runInThisContext(`(${program}) // ${copy}`, {filename : "calls.js"});
    const run = make(addon.exports.relay, require("./node_wasm.js"));
    if (!copy)
        fs.writeSync(1, "ready\n");
    drive(run, copy % 20 ? 2000 : 100000);
}
