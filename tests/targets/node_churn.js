// Runs short-lived closures and scripts, all of one shape, with frequent collections, so
// that their addresses pass from one to another. Script N is only ever run by lane N % LANES, its
// functions have N in their names, and it starts at line N + 1. Needs --expose-gc.
const fs = require("fs");
const vm = require("vm");

const LANES = 7;

const source = n => `(function outer_${n}(rounds) {
    function inner_${n}(x) { return [x, x, x].length + x; }
    let total = 0;
    for (let i = 0; i < rounds; i++)
        total += (function closure_${n}() { return inner_${n}(i < rounds - 9 ? i : 0.5); })();
    return total;
})`;

const lanes = Array.from({length : LANES},
                         (_, lane) => vm.runInThisContext(
                             `(function lane_${lane}(work, rounds) { return work(rounds) + 1; })`,
                             {filename : "lanes"}));

for (let n = 1000;; n++) {
    const work = n % 3 ? vm.runInThisContext(source(n), {filename : `churn_${n}`, lineOffset : n})
                       : new Function(`return ${source(n)}`)();
    lanes[n % LANES](work, n % 10 ? 5000 : 300000);
    if (n % 16 === 0)
        global.gc();
    if (n === 1010)
        fs.writeSync(1, "ready\n");
}
