// The tree that the flame graph of the HTML report draws.
/* global moduleAt, profile, sum */
/* exported CallTree */
'use strict';

// Its children are worked out only when it is wide enough to show them, which keeps a large
// profile quick.
class CallNode
{
    constructor(tree, label, parent, stacks)
    {
        Object.assign(this, {tree, label, parent, stacks});
        this.depth = parent ? parent.depth + 1 : 0;
        this.weight = sum(stacks, stack => tree.weighed.weights[stack.index]);
        this.name = parent ? profile.labels[label].name : 'all';
    }

    get children()
    {
        if (!this.known)
            this.known = this.split();
        return this.known;
    }

    split()
    {
        const byLabel = new Map();
        for (const stack of this.stacks) {
            const label = this.tree.labelAt(stack, this.depth);
            if (byLabel.has(label))
                byLabel.get(label).push(stack);
            else if (label !== undefined)
                byLabel.set(label, [ stack ]);
        }
        return Array
            .from(byLabel, ([ label, stacks ]) => new CallNode(this.tree, label, this, stacks))
            .sort((a, b) => a.name < b.name ? -1 : 1);
    }

    // The labels that lead here from the root.
    path()
    {
        const labels = [];
        for (let node = this; node.parent; node = node.parent)
            labels.push(node.label);
        return labels.reverse();
    }

    moduleIn(stack)
    {
        const position = this.parent ? this.tree.positionAt(stack, this.depth - 1) : -1;
        return position < 0 ? null : moduleAt(stack, position);
    }
}

// A stack's way through it is its process and thread, where those are shown, and then its frames.
class CallTree
{
    constructor(weighed, {callers, reverse, byThread})
    {
        Object.assign(this, {weighed, callers, reverse, byThread});
        let stacks = weighed.stacks;
        if (callers !== null) {
            this.calleeAt = new Int32Array(profile.stacks.length);
            for (const stack of stacks)
                this.calleeAt[stack.index] = stack.frames.lastIndexOf(callers);
            stacks = stacks.filter(stack => this.calleeAt[stack.index] >= 0);
        }
        this.root = new CallNode(this, null, null, stacks);
    }

    rootCount({thread})
    {
        return this.callers !== null ? 0 : (thread.process ? 1 : 0) + (this.byThread ? 1 : 0);
    }

    // Where in the frames of `stack` its `step`th lies. Out of their range if that is no frame.
    positionAt(stack, step)
    {
        if (this.callers !== null)
            return this.calleeAt[stack.index] - step;
        const level = step - this.rootCount(stack);
        return this.reverse && level >= 0 ? stack.frames.length - 1 - level : level;
    }

    labelAt(stack, step)
    {
        if (step < this.rootCount(stack))
            return (step === 0 && stack.thread.process || stack.thread).label;
        const position = this.positionAt(stack, step);
        return position < 0 ? undefined : stack.frames[position];
    }

    // The node at the end of `path`, or the last on the way there.
    find(path)
    {
        let node = this.root;
        for (const label of path) {
            const child = node.children.find(child => child.label === label);
            if (!child)
                break;
            node = child;
        }
        return node;
    }

    // The path to what was `node` in a tree with other roots, by way of its heaviest stack.
    pathLike(node)
    {
        const weight = stack => this.weighed.weights[stack.index];
        if (!node.parent)
            return [];
        const stack = node.stacks.reduce((a, b) => weight(b) > weight(a) ? b : a);
        const frames = node.depth - node.tree.rootCount(stack);
        const length = frames > 0 ? this.rootCount(stack) + frames
                                  : Math.min(node.depth, this.rootCount(stack));
        return Array.from({length}, (_, step) => this.labelAt(stack, step));
    }
}
