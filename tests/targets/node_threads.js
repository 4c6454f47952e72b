// Blocks a thread in each of several places, and prints the stack that V8 itself gives for it.
// Takes the path of node_addon.c's library, and needs --allow-natives-syntax.
/* global Atomics, SharedArrayBuffer */
const fs = require("fs");
const vm = require("vm");
const {Worker, isMainThread, parentPort, workerData} = require("worker_threads");

const intrinsic = name => new Function("f", `return %${name}(f)`);
const cell = new Int32Array(new SharedArrayBuffer(4));

// A trace says "eval" for evaluated code that has no name.
const nameOf = site => (site.getFunctionName() || "eval").replace(/^eval$/, "(anonymous)");

function describe(caller)
{
    const holder = {};
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (error, sites) => sites;
    Error.captureStackTrace(holder, caller);
    const frames =
        holder.stack
            .filter(site => site.getLineNumber() && !site.isAsync() &&
                            !/^wasm:/.test(site.getFileName()))
            .map(site => [nameOf(site), site.getFileName() || null, site.getEnclosingLineNumber()]);
    return {tid : Number(fs.readlinkSync("/proc/thread-self").split("/").pop()), frames};
}

let beforeParking = () => {};

function park(now = true)
{
    if (now) {
        beforeParking();
        parentPort.postMessage(describe(describe));
        Atomics.wait(cell, 0, 0);
    }
    return 1;
}
intrinsic("NeverOptimizeFunction")(park);

function inner(now)
{
    return park(now) + 1;
}
function sibling(now)
{
    return park(now) + 2;
}
function middle(now)
{
    return sibling(false) + inner(now) + sibling(false);
}
function outer(now)
{
    return middle(now) + 1;
}

function optimize(request)
{
    [outer, middle, inner, sibling].forEach(intrinsic("PrepareFunctionForOptimization"));
    for (let i = 0; i < 20; i++)
        outer(false);
    intrinsic(request)(outer);
    outer(false);
}

class Ledger
{
    constructor(next)
    {
        this.total = next();
    }
    static open(next)
    {
        return new Ledger(next);
    }
}

const places = {
    interpreted() {
        outer(true);
    },
    baseline() {
        [outer, middle, inner].forEach(intrinsic("CompileBaseline"));
        outer(true);
    },
    maglev() {
        optimize("OptimizeMaglevOnNextCall");
        outer(true);
    },
    turbofan() {
        optimize("OptimizeFunctionOnNextCall");
        outer(true);
    },
    deoptimized() {
        optimize("OptimizeFunctionOnNextCall");
        beforeParking = () => intrinsic("DeoptimizeFunction")(outer);
        outer(true);
    },
    async names() {
        const shop = {till : {}};
        const größe = () => Ledger.open(park);
        const 合計 = () => [1].map(größe.bind(null));
        shop.till.settle = function() {
            return "a".replace(/a/, 合計);
        };
        function* items()
        {
            yield shop.till.settle();
        }
        const order = {
            get sum() {
                return [...items() ];
            }
        };
        await null;
        return new Proxy({}, {get : () => order.sum}).anything;
    },
    scripts() {
        // V8 lays out a scope differently if closures use many of its variables.
        const variables = Array.from({length : 100}, (_, i) => `v${i}`).join();
        const crowded =
            vm.runInThisContext(`${"// €\r\n".repeat(9000)}\r\u2028(function crowded(next) {
                let ${variables}; return next(() => [${variables}]); })`,
                                {filename : "/srv/café/crowded.js", lineOffset : 7});
        const made = new Function("next", "return next()");
        crowded(() => made(eval("\n\n(function evaluated() { return park(); })")));
    },
    wasm() {
        require("./node_wasm.js")(function fromWasm() {
            return park();
        })(1);
    },
    addon() {
        const addon = {exports : {}};
        process.dlopen(addon, workerData.addon);
        addon.exports.relay(function fromAddon() {
            return park();
        });
    },
};

function readInput(threads)
{
    const {tid, frames} = describe(describe);
    fs.writeSync(1, `ready ${JSON.stringify({...threads, main : {tid, frames}})}\n`);
    fs.readSync(0, Buffer.alloc(1));
}

if (isMainThread) {
    const [addon, ...wanted] = process.argv.slice(2);
    const threads = {};
    for (const place of wanted) {
        new Worker(__filename, {workerData : {place, addon}}).on("message", thread => {
            threads[place] = thread;
            if (Object.keys(threads).length === wanted.length)
                fs.stat(__filename, () => readInput(threads));
        });
    }
} else {
    setImmediate(places[workerData.place]);
}
