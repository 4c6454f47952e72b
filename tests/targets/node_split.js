// Spends about 60%, 30% and 10% of its time in three functions that V8 may inline. After each line
// of input it prints the CPU time that each has had, in microseconds.
const fs = require("fs");

const STEPS = 100000;
const spent = {
    sixty : 0,
    thirty : 0,
    ten : 0
};
let total = 1;

function mix(value, step)
{
    return (value * 31 + step) % 1000003;
}

function spin(steps)
{
    let value = total;
    for (let i = 0; i < steps; i++)
        value = mix(value, i);
    total = value;
}

function sixty(steps)
{
    spin(6 * steps);
}
function thirty(steps)
{
    spin(3 * steps);
}
function ten(steps)
{
    spin(steps);
}

function now()
{
    const {user, system} = process.cpuUsage();
    return user + system;
}

function measure(part)
{
    const before = now();
    part(Math.floor(STEPS * (0.5 + Math.random())));
    spent[part.name] += now() - before;
}

function work()
{
    for (let i = 0; i < 4; i++)
        [sixty, thirty, ten].forEach(measure);
    setImmediate(work);
}

process.stdin.on("data", () => fs.writeSync(1, `${JSON.stringify(spent)}\n`));
for (let i = 0; i < 20; i++)
    [sixty, thirty, ten].forEach(measure);
fs.writeSync(1, "ready\n");
work();
