// Spends its time in compiled code, two calls deep. Both functions are too big to inline.
const padding = "if (total === -1) console.log(total);".repeat(200);
const hotInner = eval(`(function hotInner(total) {
    for (let i = 0; i < 100000; i++) total = (total * 31 + i) % 1000003;
    ${padding}
    return total;
})`);
const hotOuter = eval(`(function hotOuter(total) {
    for (let i = 0; i < 10; i++) total = hotInner(total);
    ${padding}
    return total;
})`);

let total = 1;
for (let round = 0;; round++) {
    total = hotOuter(total);
    if (round === 30)
        require("fs").writeSync(1, "ready\n");
}
